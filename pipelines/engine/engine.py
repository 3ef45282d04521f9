"""The engine: the pipelines of one GPU, and the commands that the service sends for them."""

import gc
import logging
import os
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nervelane.kernels.backends import Backend, get_backend, load_live_kernels
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.engine.protocol import ParentLink
from nervelane.pipelines.engine.runner import Runner
from nervelane.pipelines.engine.settings import LiveSettings
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import Discovery, Selector
from nervelane.pipelines.models.file import load_model

log = logging.getLogger(__name__)

PULSE_S = 0.25
_STUCK_PULSES = 20
_FAULT_EXIT = 70


def run(link: ParentLink, backend_name: str) -> None:
    """Be the engine until the service closes the link."""
    try:
        library.pylsl()
        discovery = Discovery()
        discovery.search_early()  # It takes as long as loading the kernels does.
        backend = get_backend(backend_name)
    except NervelaneError as error:
        link.send({"event": "failed", "problem": str(error)})
        return
    load_live_kernels(backend)
    # A pool of BLAS threads would spin between hops, and a long switch interval would delay them.
    threadpool_limits(1)
    sys.setswitchinterval(0.0005)
    gc.freeze()
    Engine(link, backend, discovery).serve()


def _cleaning(command: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments of `Pipeline.clean`, made into arrays before any hop has to wait for that."""
    found = command["cleaning"]
    return found and {**found, "maps": np.array(found["maps"]), "rows": np.array(found["rows"])}


class Engine:
    """Each command names a runner by its `key`, which is new for every start of a pipeline."""

    def __init__(self, link: ParentLink, backend: Backend, discovery: Discovery) -> None:
        self._link, self._backend, self._discovery = link, backend, discovery
        self._runners: dict[int, Runner] = {}

    def serve(self) -> None:
        """Carry out commands, one at a time."""
        threading.Thread(target=self._pulse, name="pulse", daemon=True).start()
        self._link.send({"event": "ready", "backend": self._backend.name})
        while True:
            self._carry_out(self._link.receive()[0])

    def _carry_out(self, command: dict[str, Any]) -> None:
        def reply(**fields: Any) -> None:
            self._link.send({"event": "reply", "id": command["id"], **fields})

        def reply_when_done(done: "Future[Any]") -> None:
            reply(**({"failed": str(done.exception())} if done.exception() else {"result": done.result()}))

        try:
            result = getattr(self, f"_do_{command['do']}")(command)
        except NervelaneError as error:
            reply(refused=str(error))
        except Exception as error:
            log.exception("The engine could not %s a pipeline", command["do"])
            self._exit_if_poisoned()
            reply(failed=f"The engine could not {command['do']} the pipeline: {error}")
        else:
            if isinstance(result, Future):
                result.add_done_callback(reply_when_done)
            else:
                reply(result=result)

    def _do_start(self, command: dict[str, Any]) -> None:
        key, settings = command["key"], LiveSettings.model_validate(command["settings"])

        def emit(event: str, fields: dict[str, Any]) -> None:
            fields["event"], fields["key"] = event, key
            self._link.send(fields)

        model = (command["model"], self._decoder(command["path"])) if command["path"] else None
        runner = Runner(settings, model, self._backend, self._discovery, emit, self._exit_if_poisoned)
        if cleaning := _cleaning(command):
            runner.clean(cleaning)
        self._runners[key] = runner
        self._do_update(command)
        runner.start()

    def _do_update(self, command: dict[str, Any]) -> None:
        runner = self._runners[command["key"]]
        runner.update(LiveSettings.model_validate(command["settings"]), armed=command["armed"])
        runner.shown = command["shown"]

    def _do_swap(self, command: dict[str, Any]) -> "Future[None]":
        return self._runners[command["key"]].swap(
            command["model"], self._decoder(command["path"]), _cleaning(command)
        )

    def _do_recent(self, command: dict[str, Any]) -> "Future[dict[str, Any]]":
        return self._runners[command["key"]].save_recent(Path(command["path"]))

    def _do_clean(self, command: dict[str, Any]) -> None:
        self._runners[command["key"]].clean(_cleaning(command) or {}, command["connection"])

    def _do_stop(self, command: dict[str, Any]) -> "Future[str | None] | None":
        runner = self._runners.pop(command["key"], None)
        return runner.stop() if runner else None

    def _do_record(self, command: dict[str, Any]) -> "Future[None]":
        markers = command["markers"] and Selector.model_validate(command["markers"])
        return self._runners[command["key"]].record(
            Path(command["path"]), markers, is_cued=command["is_cued"]
        )

    def _do_finish(self, command: dict[str, Any]) -> "Future[str | None] | None":
        return self._runners[command["key"]].stop_recording()

    def _do_note(self, command: dict[str, Any]) -> None:
        if (recorder := self._runners[command["key"]].recorder) is not None:
            recorder.add_sent(command["message"])

    def _do_label(self, command: dict[str, Any]) -> None:
        if (recorder := self._runners[command["key"]].recorder) is not None:
            recorder.add_trial(command["time"], command["trial"])

    def _do_status(self, command: dict[str, Any]) -> dict[str, Any]:
        return self._runners[command["key"]].status()

    def _decoder(self, path: str) -> Decoder:
        return Decoder(load_model(path), self._backend, live=True)

    def _exit_if_poisoned(self) -> None:
        if not self._backend.works():
            log.critical("A CUDA fault has made this engine unusable")
            os._exit(_FAULT_EXIT)

    def _pulse(self) -> None:
        """Tell the service that the process runs, and end it if a hop never returns.

        It counts pulses and not seconds, so that a pause of the whole process isn't taken for a stuck hop.
        """
        stuck: dict[float, int] = {}
        while True:
            self._link.send({"event": "pulse"})
            time.sleep(PULSE_S)
            busy = (runner.busy_since for runner in list(self._runners.values()))
            stuck = {since: stuck.get(since, 0) + 1 for since in busy if since is not None}
            if max(stuck.values(), default=0) > _STUCK_PULSES:
                log.critical("A hop has not returned for %g s", _STUCK_PULSES * PULSE_S)
                os._exit(_FAULT_EXIT)
