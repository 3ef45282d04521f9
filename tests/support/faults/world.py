"""The real engine, runner, protocol, policy, recorder and watchdog, on a simulated clock and amplifier.

Only the few lines that join a watchdog to its runner stand in for the service.
"""

import contextlib
import itertools
from types import SimpleNamespace
from unittest import mock

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import save_model
from nervelane.pipelines.common.controls import safe_value
from nervelane.pipelines.engine import protocol, runner, wire
from nervelane.pipelines.engine.engine import Engine
from nervelane.pipelines.engine.settings import LiveSettings
from nervelane.pipelines.lsl import library
from nervelane.service.runtime.watchdog import Watchdog
from tests.support.faults.amplifier import Amplifier
from tests.support.faults.clock import Clock, Pipe


class World:
    """`on_message` gets each message, and the inlet whose samples it counts."""

    def __init__(self, folder, models, on_message):
        self.clock, self._folder, self._on_message = Clock(), folder, on_message
        self.amplifier = Amplifier(self.clock)
        self.settings, self.switch = LiveSettings(source={"name": "arm"}), protocol.SwitchState()
        self.files = [protocol.ModelFile(each.id, folder / f"{each.id}.safetensors", None) for each in models]
        for model, file in zip(models, self.files, strict=True):
            save_model(model, file.path)
        self.file, self.recordings, self.stalled_until = self.files[0], [], 0.0
        self.engine = self._inlet = None
        self._numbers = itertools.count(1)
        self.watchdog = Watchdog(lambda: self.clock.now, self.clock.call_later, self._send, lambda: None)
        self.watchdog.safe_label = self.settings.safe_label
        self.watchdog.safe_controls = {each.name: safe_value(each.kind) for each in models[0].controls}

    @contextlib.contextmanager
    def running(self):
        inlet = self.amplifier.inlet_class(lambda: self.clock.now < self.stalled_until)
        with (
            mock.patch.object(library, "now", lambda: self.clock.now),
            mock.patch.object(library, "reach", str),
            mock.patch.object(runner, "SignalInlet", inlet),
            mock.patch.object(runner.Runner, "start", lambda own: self.clock.spawn(own._run)),
        ):
            self.watchdog.armed = True
            self.watchdog.start()
            self.start_engine()
            try:
                yield self
            finally:
                self.kill_engine()
                self.clock.run(1)

    def start_engine(self):
        def emit(number, event):
            opened = self.amplifier.inlets[-1] if isinstance(event, protocol.Opened) else None
            events.write((wire.parcel([wire.packed(number, event)]), opened))

        engine = self.engine = Engine(SimpleNamespace(send=emit), get_backend("cpu"), self.amplifier)
        events = self.events = Pipe(self.clock, self._hear)
        self.commands = Pipe(self.clock, lambda line: engine._answer(*wire.REQUESTS.validate_json(line)))
        self.recordings.append(self._folder / f"{len(self.recordings)}.xdf")
        self._tell(protocol.Start(self._update(), self.file, self.switch))
        self._tell(protocol.Record(self.recordings[-1], None, True))

    def kill_engine(self):
        if self.engine is not None:
            self.events.is_open = self.commands.is_open = False
            for own in self.engine._runners.values():
                if own.recorder is not None:
                    own.recorder.opened.result()
                    assert own.stop().result() is None
                own.stop()
            self.engine, self.stalled_until = None, 0.0
            self.watchdog.lose_signal("engine_down")

    def stall_engine(self, seconds):
        self.stalled_until = self.commands.held_until = self.clock.now + seconds

    def arm(self, is_armed):
        self.watchdog.armed = is_armed
        self._tell(self._update())

    def edit(self, policy):
        self.settings = self.settings.model_copy(update={"policy": policy})
        self._tell(self._update())

    def set_asleep(self, is_asleep):
        self.watchdog.stops += is_asleep != self.switch.asleep
        self._set_switch(protocol.SwitchState(is_asleep))
        self._tell(protocol.SetSwitch(self.switch))
        self._tell(self._update())

    def swap(self, file):
        self.file = file
        self._tell(protocol.Swap(file))

    def _set_switch(self, switch):
        self.switch = switch
        self.watchdog.set_switch(switch)

    def _update(self):
        return protocol.Update(self.settings, self.watchdog.armed, [], stops=self.watchdog.stops)

    def _tell(self, command):
        self.commands.write(wire.REQUESTS.dump_json((next(self._numbers), 1, command)))

    def _hear(self, sent):
        notice, opened = sent
        ((_, event),), _ = wire.unpacked(notice)
        match event:
            case protocol.Report():
                self.watchdog.report(event)
            case protocol.Opened():
                self.watchdog.new_run()
                self._inlet = opened
            case protocol.Closed():
                self.watchdog.lose_signal("no_stream")
            case protocol.SwitchChanged(switch):
                self._set_switch(switch)
            case protocol.Failed() | protocol.Refused() | protocol.RecordingFailed():
                raise AssertionError(event)

    def _send(self, message, _):
        self._on_message(message, self._inlet)
