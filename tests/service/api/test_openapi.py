"""schemathesis, seeded, against the real service: no request gets a 5xx, and each reply fits its model."""

import io

import numpy as np
import pytest
import schemathesis
import xgboost
from hypothesis import given, settings
from schemathesis.specs.openapi import checks

from nervelane.pipelines import learn
from nervelane.pipelines.models.file import to_bytes
from tests.support.grids import decomposed
from tests.support.jobs import when
from tests.support.models import emg, grip, imagery, imagining, save_npz
from tests.support.outlet import Amplifier, holding
from tests.support.processes import Service, wait_for

CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("openapi"), env={"NERVELANE_MAX_PIPELINES": "8"}) as service:
        yield service


@pytest.fixture(scope="module")
def schema(api):
    """The published one allows fields that a later release adds. Here, a field that it lacks is a fault."""
    document = api.call("GET", "/openapi.json")
    for model in document["components"]["schemas"].values():
        if "properties" in model:
            model.setdefault("additionalProperties", False)
    config = schemathesis.Config.from_dict({"generation": {"mode": "all"}})
    return schemathesis.openapi.from_dict(document, config=config)


def json_replies(schema):
    """The schema of each successful JSON reply, with its route and status."""
    for path, methods in schema.raw_schema["paths"].items():
        for method, operation in methods.items():
            for status, reply in operation["responses"].items():
                if content := reply.get("content", {}).get("application/json"):
                    yield (method.upper(), path), status, content["schema"]


def test_every_json_reply_has_a_model_with_its_descriptions(schema):
    assert [
        route for route, _, model in json_replies(schema) if "$ref" not in model.get("items", model)
    ] == []
    models = schema.raw_schema["components"]["schemas"]
    status = models["PipelineStatus"]
    assert set(status["required"]) == set(status["properties"])
    assert status["properties"]["arm_ticket"]["description"] == "Changes at each disarm."
    assert (
        models["PipelineSettings"]["properties"]["safe_label"]["description"] == "The label that means stop."
    )


def test_a_real_reply_of_every_route_fits_its_model(api, schema, stream, tmp_path):
    answered = set()

    def ask(method, path, name="cap", **options):
        values = {key: name for key in ("name", "job_id") if f"{{{key}}}" in path}
        values |= {"component": 0} if "{component}" in path else {}
        response = api.http.request(method, path.format(**values), **options)
        response.request.read()  # schemathesis wants a form's body too.
        assert response.is_success and response.json(), response.text
        schema[path][method].Case(path_parameters=values).validate_response(response, checks=CHECKS)
        answered.add((method, path))
        return response.json()

    def with_a_flat_channel(chunk, first):
        chunk = imagining(6).take(first + np.arange(len(chunk)), axis=0, mode="wrap")
        chunk[:, 9] = 0
        return chunk

    model, pipeline, recording = "/v1/models/{name}", "/v1/pipelines/{name}", "/v1/recordings/{name}"
    for name, trained in (("grip", grip()), ("cap", imagery()), ("asr", imagery(asr=True))):
        stored = ask("PUT", model, name, content=to_bytes(trained))
        assert stored == {"name": name, **trained.describe(), "needed_by": []}

    ask("PUT", recording, "arm.npz", content=save_npz(tmp_path / "arm.npz", emg()).read_bytes())
    job = ask(
        "POST", "/v1/jobs", json={"kind": "export_features", "model": "grip", "recordings": ["arm.npz"]}
    )
    when(api, job["id"], "done")
    features = api.http.get(f"/v1/jobs/{job['id']}/files/features.npz").content
    with np.load(io.BytesIO(features)) as table:
        trees = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(table["features"], table["labels"])
    form = {"trees": bytes(trees.get_booster().save_raw("ubj")), "features": features}
    ask("POST", f"{model}/import", "boosted", files=form)
    for method in ("GET", "DELETE"):
        ask(method, "/v1/jobs/{job_id}", job["id"])

    body = {"source": {"name": stream}, "model": "cap", "deadline_ms": 5000, "refit": {"every_s": None}}
    ask("PUT", pipeline, json=body | {"outputs": [{"kind": "lsl"}]})
    ask("POST", f"{pipeline}/components/refit")
    cap = {"declared_hz": 250, "sent_hz": 2500, "chunks": (100,), "labels": imagery().channels, "kind": "EEG"}
    with Amplifier(stream, change=with_a_flat_channel, **cap):
        wait_for(lambda: api.status("cap")["faults"])
        status = ask("GET", pipeline)
        assert status["stream"] and status["cleaning"]["removed"] and status["cleaning"]["refit"]["outcome"]
        ask("PATCH", pipeline, json={"model": "asr"})
        ask("PATCH", f"{pipeline}/components/{{component}}", json={"removed": False})
        for action in ("components/reset", "rollback", "disarm", "arm"):
            ask("POST", f"{pipeline}/{action}")
        live = ask("POST", "/v1/recordings", json={"pipeline": "cap", "name": "live"})["name"]
        ask("GET", recording, live)
        ask("POST", f"{recording}/stop", live)
        plan = {"gestures": ["left"], "lead_s": 0, "rest_s": 0.3, "reaction_s": 0}
        ask("POST", f"{pipeline}/calibration", json=plan)
        wait_for(lambda: ask("GET", f"{pipeline}/calibration")["cues"][0]["state"] == "kept")
        ask("POST", f"{pipeline}/calibration/redo", json={"cue": 0})
        ask("POST", f"{pipeline}/calibration/finish")
        ask("POST", f"{pipeline}/markers", json={"markers": [{"text": "end"}]})
        ask("POST", f"{pipeline}/switch", json={"asleep": True})
        api.upload("arm", grip())
        api.call(
            "PUT",
            "/v1/pipelines/arm",
            json=holding(f"{stream}-arm", model="arm", deadline_ms=5000, learning={}),
        )
        with Amplifier(f"{stream}-arm"), api.subscribe("arm") as subscriber:
            subscriber.wait(label="fist")
            api.call("DELETE", f"/v1/jobs/{ask('POST', f'{pipeline}/not-a-command', 'arm')['id']}")
            for action, body in (("feedback", {"meant": "fist"}), ("learn", None)):
                subscriber.wait(fresh=True)
                when(api, ask("POST", f"{pipeline}/{action}", "arm", json=body)["id"], "done")
            api.upload("learned", learn(grip(), [emg(1)], backend="cpu").model)
            api.call("PATCH", "/v1/pipelines/arm", json={"model": "learned"})
            ask("POST", f"{pipeline}/unlearn", "arm")
        api.call("DELETE", "/v1/pipelines/arm")
        api.upload("units", decomposed()[0].model)
        leg = {"source": {"name": "absent"}, "model": "units", "refit": {"every_s": None}}
        api.call("PUT", "/v1/pipelines/leg", json=leg)
        ask("POST", f"{pipeline}/units/refit", "leg")
        ask("GET", f"{pipeline}/units", "leg")
        api.call("DELETE", "/v1/pipelines/leg")
        api.call("POST", "/v1/history/cap/practice", json={"targets": 8, "reached": 0})
        ask("POST", "/v1/disarm")
        ask("PUT", "/v1/bridges/{name}", json={"kind": "brainflow", "board": "synthetic"})
        routes = {route for route, _, _ in json_replies(schema)}
        for method, path in sorted(routes - answered):
            assert method == "GET", f"Ask for {method} {path} above."
            ask(method, path)
    api.call("DELETE", "/v1/pipelines/cap")
    api.call("DELETE", "/v1/bridges/cap")


def test_no_request_gets_a_5xx_or_a_reply_that_is_not_documented(api, schema):
    sent = []
    for operation in (result.ok() for result in schema.get_all_operations()):
        strategies = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        # Nothing varies in a request without a name or a body, and each import starts a worker.
        is_fixed = "{" not in operation.path and operation.method == "get"
        examples = 1 if is_fixed else 4 if operation.path.endswith("/import") else 12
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
                case.validate_response(response, checks=CHECKS)

            try_it()
    assert {200, 404, 409, 422} <= set(sent)
