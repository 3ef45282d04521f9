"""schemathesis, seeded, against the real service."""

import pytest
import schemathesis
from hypothesis import given, settings

from tests.support.models import grip
from tests.support.processes import Service


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("openapi"), env={"NERVELANE_MAX_PIPELINES": "8"}) as service:
        yield service


def test_no_request_gets_a_5xx(api):
    config = schemathesis.Config.from_dict({"generation": {"mode": "all"}})
    schema = schemathesis.openapi.from_dict(api.call("GET", "/openapi.json"), config=config)
    sent = []
    for operation in (result.ok() for result in schema.get_all_operations()):
        strategies = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        # Nothing varies in a request without a name or a body, and each import starts a worker.
        is_fixed = "{" not in operation.path and operation.method == "get"
        examples = 1 if is_fixed else 8 if operation.path.endswith("/import") else 20
        for strategy in strategies[: 1 if is_fixed else None]:
            api.call(
                "PUT", "/v1/pipelines/known", json={"source": {"name": "absent"}}, expect=[200, 201, 429]
            )
            api.http.delete("/v1/pipelines/other")
            api.upload("known", grip())

            @settings(max_examples=examples)
            @given(case=strategy)
            def try_it(case):
                if "name" in (case.path_parameters or {}) and len(sent) % 2:
                    case.path_parameters["name"] = "known"
                # A made-up address must never get a datagram.
                if isinstance(case.body, dict) and isinstance(case.body.get("outputs"), list):
                    for output in case.body["outputs"]:
                        if isinstance(output, dict):
                            output.update(kind="udp", host="127.0.0.1", port=api.port)
                response = case.call(base_url=api.url)
                sent.append(response.status_code)
                assert response.status_code < 500, response.text

            try_it()
    assert {200, 404, 409, 422} <= set(sent)
