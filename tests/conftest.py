"""Back ends, real recordings, and LSL confined to this machine."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nervelane.kernels.backend import get_backend
from nervelane.kernels.errors import BackendError

ROOT = Path(__file__).parent.parent

os.environ["LSLAPICFG"] = str(ROOT / "tests/support/lsl_api.cfg")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, and don't skip, without a working GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # Tests with streams mostly wait, and must not see each other's. One worker runs them, beside the
        # rest.
        uses_lsl = item.path.is_relative_to(ROOT / "tests/service") or item.path.parent.name == "examples"
        item.add_marker(pytest.mark.xdist_group("lsl" if uses_lsl else "arithmetic"))
        if "data" in item.fixturenames:
            item.add_marker(pytest.mark.recordings)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            get_backend("cuda")
        except BackendError as error:
            if item.config.getoption("--require-gpu"):
                pytest.fail(str(error), pytrace=False)
            pytest.skip("needs an NVIDIA GPU and CuPy")


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return get_backend(request.param)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    folder = Path(os.environ.get("NERVELANE_TEST_DATA", ROOT.parent / "shared/data"))
    if not (folder / "emg_3dc").is_dir():
        reason = "needs the real recordings: set NERVELANE_TEST_DATA (see docs/development.md)"
        if os.environ.get("CI"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    return folder
