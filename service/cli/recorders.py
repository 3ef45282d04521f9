"""The two ways of the `record` command: straight from LSL, or through a running service."""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines import load_model
from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.settings import validating
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.engine.runner import Runner
from nervelane.pipelines.engine.settings import LiveSettings, Source
from nervelane.pipelines.lsl.discovery import Discovery, Selector
from nervelane.service.cli.common import note, warn
from nervelane.service.cli.remote import Remote, remote

_FIND_S = 15.0
_FIND_MARKERS_S = 5.0
_POLL_S = 0.1
_STAYS = "Any file stays on the service."


def record_stream(
    output: Path,
    name: str,
    rate_hz: float | None,
    model: Path | None,
    markers: str | None,
    seconds: float,
    backend_name: str,
) -> None:
    """Record for `seconds` from when the stream opens, or until Ctrl-C."""
    with validating():
        settings, labels = (
            LiveSettings(source=Source(name=name, rate_hz=rate_hz)),
            Selector(name=markers) if markers else None,
        )
    backend = get_backend(backend_name if model else "cpu")
    decoder = (model.stem, Decoder(load_model(model), backend, live=True)) if model else None
    opened, failures = threading.Event(), []

    def hear(event: protocol.RunnerEvent) -> None:
        match event:
            case protocol.Opened():
                opened.set()
                note(f'Recording "{name}". Ctrl-C ends it.')
            case protocol.RecordingFailed(problem):
                failures.append(problem)
            case protocol.ProblemChanged(str(problem)) if opened.is_set():
                note(problem)

    runner = Runner(settings, decoder, backend, Discovery(), hear, lambda: None)
    runner.record(output, labels).result()
    with contextlib.suppress(KeyboardInterrupt):
        if (recorder := runner.recorder) and labels:  # Or the first labels would be lost.
            _wait(_FIND_MARKERS_S, lambda: recorder.warning is not None)
        runner.start()
        if opened.wait(_FIND_S):
            _wait(seconds, lambda: not failures)
    status = runner.status()
    if closing := runner.stop_recording():
        closing.result()
    runner.stop()
    if not opened.is_set():
        output.unlink()
        raise NervelaneError(f"Nothing was recorded. {status.problem}")
    if failures:
        raise NervelaneError(failures[0])
    warn(status.warnings)


def record_pipeline(output: Path, pipeline: str, url: str, markers: str | None, seconds: float) -> list[Path]:
    """Have the service record, and move its files here. Returns their paths."""
    stem = f"record-{secrets.token_hex(4)}"

    def files() -> list[dict[str, Any]]:
        own = [file for file in service.call("GET", "/recordings") if file["name"].startswith(stem)]
        return sorted(own, key=lambda file: (len(file["name"]), file["name"]))

    with remote(url, _STAYS) as service:
        order = {"pipeline": pipeline, "name": stem, "markers": markers and {"name": markers}}
        service.call("POST", "/recordings", json=order)
        note(f'Recording "{pipeline}" on the service as {stem}.xdf. Ctrl-C ends it.')
        with contextlib.suppress(KeyboardInterrupt):
            _wait(seconds, lambda: any(file["state"] == "recording" for file in files()), every_s=1.0)
        service.call("POST", f"/recordings/{stem}.xdf/stop")
        written, problems = [], []
        for file in files():
            written.append(output.with_stem(output.stem + Path(file["name"]).stem.removeprefix(stem)))
            _download(service, file["name"], written[-1])
            service.call("DELETE", f"/recordings/{file['name']}")
            if file["problem"]:
                problems.append(f"{file['problem']} It is now in {written[-1]}.")
        if problems:
            raise NervelaneError(" ".join(problems))
        return written


def _download(service: Remote, name: str, path: Path) -> None:
    try:
        with service.http.stream("GET", f"/v1/recordings/{name}/file") as body, atomic.create(path) as copy:
            copy.writelines(body.raise_for_status().iter_bytes())
            copy.flush()
            os.fsync(copy.fileno())
    except OSError as error:
        raise NervelaneError(f"Can't write {path}: {error.strerror}. {_STAYS}") from None


def _wait(seconds: float, goes_on: Callable[[], bool], every_s: float = _POLL_S) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end and goes_on():
        time.sleep(max(min(every_s, end - time.monotonic()), 0))
