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
