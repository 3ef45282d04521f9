"""Back ends, real recordings, and LSL confined to this machine."""

import atexit
import gc
import os
import sys
import tempfile
import zlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import BackendError

ROOT = Path(__file__).parent.parent

# About a third of the service tests' time.
FAULTS = {
    "test_stream_faults",
    "test_signal_faults",
    "test_supervision",
    "test_recording",
    "test_main_job",
    "test_meaning",
}


def confine_lsl():
    """To loopback, and to a session of this process's own, in which it sees no other test's streams."""
    text = (ROOT / "tests/support/lsl_api.cfg").read_text()
    handle, name = tempfile.mkstemp(".cfg", "lsl-")
    with os.fdopen(handle, "w") as file:
        file.write(text.replace("[lab]", f"[lab]\nSessionID = tests-{os.getpid()}"))
    atexit.register(Path(name).unlink, missing_ok=True)
    os.environ["LSLAPICFG"] = name


confine_lsl()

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


def group_of(path):
    """Each of `make test`'s six workers takes a group. Those with streams mostly wait."""
    if path.parent.name == "console":
        return "console"
    if path.parent.name in ("calibration", "examples", "clients", "cli"):
        return "commands"
    if path.is_relative_to(ROOT / "tests/service") and path.stem != "test_simulated_faults":
        return "faults" if path.stem in FAULTS else "streams"
    return f"arithmetic{zlib.crc32(path.name.encode()) % 2}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item.path)))
        if "data" in item.fixturenames:
            item.add_marker(pytest.mark.recordings)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would go through every library that the tests import.
    gc.set_threshold(50_000)


def pytest_runtest_setup(item):
    if os.environ.get("PYTEST_XDIST_WORKER_COUNT") == "6" and sys.platform == "linux":
        # Arithmetic gets the time that the streams' deadlines leave. The streams' tests are lowered too, so
        # that a service's jobs, which can go no lower than 19, don't starve beside the other workers.
        is_arithmetic = group_of(item.path).startswith("arithmetic")
        os.setpriority(os.PRIO_PROCESS, 0, max(19 if is_arithmetic else 9, os.nice(0)))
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
