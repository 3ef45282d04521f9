import os

import pytest

from tests.support.browser import chromium, find_chromium


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        reason = "needs Chromium: see docs/development.md"
        if os.environ.get("CI"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    with chromium() as browser:
        yield browser


@pytest.fixture
def library(service):
    """The shared service, from which whatever the test stores is removed again."""
    before = {kind: service.call("GET", f"/v1/{kind}") for kind in ("models", "recordings")}
    yield service
    for job in service.call("GET", "/v1/jobs"):
        if job["state"] in ("queued", "running"):
            service.call("DELETE", f"/v1/jobs/{job['id']}")
    for pipeline in service.call("GET", "/v1/pipelines"):
        service.call("DELETE", f"/v1/pipelines/{pipeline['name']}")
    for kind, old in before.items():
        now = service.call("GET", f"/v1/{kind}")
        for name in {each["name"] for each in now} - {each["name"] for each in old}:
            service.call("DELETE", f"/v1/{kind}/{name}")
