import contextlib

import pytest

from tests.support.models import grip
from tests.support.outlet import holding, unique_name
from tests.support.processes import Service


@pytest.fixture(scope="session")
def shared_service(backend, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), backend=backend.name) as service:
        service.upload("grip", grip())
        service.upload("grip2", grip(seed=1))
        yield service


@pytest.fixture
def service(shared_service):
    """A running service with two models of the simulated arm, `grip` and `grip2`, and no pipelines."""
    yield shared_service
    for pipeline in shared_service.call("GET", "/v1/pipelines"):
        shared_service.call("DELETE", f"/v1/pipelines/{pipeline['name']}")


@pytest.fixture
def stream():
    """A stream name that no other test has used."""
    return unique_name()


@pytest.fixture
def follow(service, stream):
    """Makes the pipeline `hand` and subscribes to it. Afterwards, it checks that no message was unsafe."""
    with contextlib.ExitStack() as stack:

        def start(name="hand", source=None, **settings):
            body = holding(stream, **settings) | {"source": {"name": stream, **(source or {})}}
            service.call("PUT", f"/v1/pipelines/{name}", json=body)
            subscriber = stack.enter_context(service.subscribe(name))
            stack.callback(subscriber.check_safety, settings.get("safe_label", "rest"))
            return subscriber

        yield start
