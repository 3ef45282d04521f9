"""What `doctor` checks. Each check tries the real thing."""

import os
import platform
import secrets
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from nervelane.kernels.backends import compile_kernels, get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.lsl import discovery, library
from nervelane.pipelines.lsl.inlet import SignalInlet
from nervelane.pipelines.lsl.player import open_outlet
from nervelane.pipelines.plugins.registry import check_installed
from nervelane.service.app.server import listen
from nervelane.service.common.config import load_config


class Finding(NamedTuple):
    """After a `warning` the service still works. After `failed` it doesn't."""

    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def check_all() -> list[Finding]:
    """Run every check."""
    cuda_is_needed = os.environ.get("NERVELANE_BACKEND") == "cuda"
    checks: list[tuple[str, Callable[[], str], bool]] = [
        ("version", _version, True),
        ("cuda", lambda: compile_for("cuda"), cuda_is_needed),
        ("cpu", lambda: compile_for("cpu"), True),
        ("liblsl", lambda: str(library.pylsl().library_info()), True),
        ("lsl round trip", _round_trip, True),
        ("streams", _streams, False),
        ("plug-ins", check_installed, False),
        ("data folder", _data_folder, True),
        ("port", _port, False),
    ]
    findings = []
    for name, check, is_needed in checks:
        try:
            findings.append(Finding(name, "ok", check()))
        except Exception as error:  # Whatever broke, the other checks must still be shown.
            findings.append(Finding(name, "failed" if is_needed else "warning", str(error)))
    return findings


def _version() -> str:
    return f"Nervelane {version('nervelane')}, Python {platform.python_version()}, {platform.platform()}"


def compile_for(name: str, *, every: bool = False, progress: Progress | None = None) -> str:
    """Fill the cache for the back end `name`, and say so. Raises `NervelaneError`."""
    backend = get_backend(name)
    try:
        compile_kernels(backend, every=every, progress=progress)
    except (OSError, RuntimeError) as error:
        raise NervelaneError(
            f"The kernels don't compile: {error}. If their cache can't be written, "
            "set NUMBA_CACHE_DIR and CUPY_CACHE_DIR to a folder that can."
        ) from None
    return f"The kernels compile for {backend.hardware()}."


def _round_trip() -> str:
    name = f"nervelane-doctor-{secrets.token_hex(4)}"
    outlet = open_outlet(name, "Test", 1, 100, "float32")
    inlet = SignalInlet(discovery.pick(discovery.find_streams(), discovery.Selector(name=name), signal=True))
    inlet.open()
    outlet.push_chunk(np.ones((1, 1), np.float32))
    if len(inlet.pull(2.0)[0]) == 0:
        raise NervelaneError(
            "A test stream was found, but sent nothing. A firewall must pass TCP 16572-16604."
        )
    return "A test stream was found and read."


def _streams() -> str:
    if not (found := discovery.find_streams()):
        raise NervelaneError(f"No stream is visible. {library.reach()}")
    return ", ".join(f'"{stream.summary["name"]}"' for stream in found)


def _data_folder() -> str:
    data_dir = load_config().data_dir.absolute()
    existing: Path = next(folder for folder in (data_dir, *data_dir.parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise NervelaneError(
            f"Can't write to {existing}: {error.strerror}. Set NERVELANE_DATA_DIR."
        ) from None
    return str(data_dir)


def _port() -> str:
    config = load_config()
    listen(config.host, config.port).close()
    return f"{config.host} port {config.port} is free."
