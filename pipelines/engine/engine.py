"""The engine: the pipelines of one GPU, and the commands that the service sends for them."""

import functools
import gc
import logging
import os
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, assert_never

from threadpoolctl import threadpool_limits

from nervelane.kernels.backends import Backend, get_backend, load_live_kernels
from nervelane.kernels.backends.waiting import Tasks
from nervelane.kernels.errors import NervelaneError
from nervelane.kernels.ops import inference
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.engine.listener import Listener
from nervelane.pipelines.engine.rounds import Rounds
from nervelane.pipelines.engine.runner import Runner
from nervelane.pipelines.engine.wire import ServiceLink
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import Discovery
from nervelane.pipelines.models.file import load_model

log = logging.getLogger(__name__)

PULSE_S = 0.25
_STUCK_PULSES = 20
_FAULT_EXIT = 70


def run(link: ServiceLink, backend_name: str) -> None:
    """Be the engine until the service closes the link."""
    try:
        library.pylsl()
        discovery = Discovery()
        discovery.search_early()  # It takes as long as loading the kernels does.
        backend = get_backend(backend_name)
    except NervelaneError as error:
        link.send(0, protocol.CannotStart(str(error)))
        return
    load_live_kernels(backend)
    inference.prepare(backend)
    # A pool of BLAS threads would spin between hops, and a long switch interval would delay them.
    threadpool_limits(1)
    sys.setswitchinterval(0.0005)
    gc.freeze()
    Engine(link, backend, discovery).serve()


class Engine:
    """Holds the runners, by their keys."""

    def __init__(self, link: ServiceLink, backend: Backend, discovery: Discovery) -> None:
        self._link, self._backend, self._discovery = link, backend, discovery
        self._runners: dict[int, Runner] = {}
        self._rounds = Rounds(link)

    def serve(self) -> None:
        """Carry out commands, one at a time. While a runner waits for a kernel, the others' go ahead."""
        threading.Thread(target=self._pulse, name="pulse", daemon=True).start()
        self._link.send(0, protocol.Ready(self._backend.name))
        tasks = Tasks()
        while True:
            number, key, command = self._link.receive()
            loads = isinstance(command, protocol.Start | protocol.Swap)
            tasks.run(key, functools.partial(self._answer, number, key, command), can_repeat=loads)

    def _answer(self, number: int, key: int, command: protocol.AnyCommand) -> None:
        reply = functools.partial(self._link.send, number)

        def reply_when_done(done: Future[Any]) -> None:
            error = done.exception()
            reply(protocol.Failed(str(error)) if error else protocol.Done(done.result()))

        try:
            result = self._carry_out(key, command)
        except NervelaneError as error:
            reply(protocol.Refused(str(error)))
        except Exception as error:
            log.exception("The engine could not %s a pipeline", command.do)
            self._exit_if_poisoned()
            reply(protocol.Failed(f"The engine could not {command.do} the pipeline: {error}"))
        else:
            self._rounds.pipelines = len(self._runners)
            if isinstance(result, Future):
                result.add_done_callback(reply_when_done)
            else:
                reply(protocol.Done(result))

    def _carry_out(
        self, key: int, command: protocol.AnyCommand
    ) -> Future[Any] | protocol.RunnerStatus | None:
        runners = self._runners
        match command:
            case protocol.Start():
                self._start(key, command)
            case protocol.SetSwitch(switch):
                runners[key].set_switch(switch)
            case protocol.Update():
                runners[key].update(command)
            case protocol.Swap(model):
                return runners[key].swap(model.name, self._decoder(model.path), model.removal)
            case protocol.Stop():
                return runners.pop(key).stop() if key in runners else None
            case protocol.GetStatus():
                return runners[key].status()
            case protocol.SaveRecent(path, of):
                return runners[key].save_recent(path, of)
            case protocol.Clean(removal, connection):
                runners[key].clean(removal, connection)
            case protocol.Track():
                runners[key].track(command)
            case protocol.Record(path, markers, is_cued):
                return runners[key].record(path, markers, is_cued=is_cued)
            case protocol.EndRecording():
                return runners[key].stop_recording()
            case protocol.RecordMessage(message):
                if recorder := runners[key].recorder:
                    recorder.add_sent(message)
            case protocol.RecordTrial(time_s, trial):
                if recorder := runners[key].recorder:
                    recorder.add_trial(time_s, trial)
            case _:
                assert_never(command)
        return None

    def _start(self, key: int, start: protocol.Start) -> None:
        update, model = start.update, start.model
        named = (model.name, self._decoder(model.path)) if model else None
        emit = functools.partial(self._link.send, key)
        runner = Runner(update.settings, named, self._backend, self._discovery, emit, self._exit_if_poisoned)
        runner.rounds = self._rounds
        if model and model.removal:
            runner.clean(model.removal)
        if start.listener:
            runner.listener = Listener(start.listener.name, self._decoder(start.listener.path))
        runner.update(update)
        runner.set_switch(start.switch)
        self._runners[key] = runner
        runner.start()

    def _decoder(self, path: Path) -> Decoder:
        decoder = Decoder(load_model(path), self._backend, live=True)
        decoder.networks.check_pace()
        return decoder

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
            self._link.send(0, protocol.Pulse())
            time.sleep(PULSE_S)
            busy = (runner.busy_since for runner in list(self._runners.values()))
            stuck = {since: stuck.get(since, 0) + 1 for since in busy if since is not None}
            if max(stuck.values(), default=0) > _STUCK_PULSES:
                log.critical("A hop has not returned for %g s", _STUCK_PULSES * PULSE_S)
                os._exit(_FAULT_EXIT)
