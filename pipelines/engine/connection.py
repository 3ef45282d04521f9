"""One pipeline on one open stream: each chunk's way from the inlet to the events that the service gets."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from nervelane.kernels.backends import Backend
from nervelane.pipelines.channels import names, units
from nervelane.pipelines.channels.matching import Route, SignalInfo
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.drift import Drift
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.armed import Armed
from nervelane.pipelines.decoding.rules.fitting import Fitting, Paced
from nervelane.pipelines.decoding.rules.rested import BRIEF_S
from nervelane.pipelines.decoding.rules.switch import Switched
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.engine.display import Analyser, Comparer, Thinner, Watcher
from nervelane.pipelines.engine.history import History, LastCommand
from nervelane.pipelines.engine.listener import Listener
from nervelane.pipelines.engine.markers import Aligner, Trigger
from nervelane.pipelines.engine.outlets import Outlets
from nervelane.pipelines.engine.rounds import Steps
from nervelane.pipelines.engine.settings import FEEDBACK_S, USE_S, LiveSettings, RefitSettings, View
from nervelane.pipelines.engine.source import column_of
from nervelane.pipelines.engine.timing import StreamTiming, Verdict
from nervelane.pipelines.journal.recorder import Recorder
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.inlet import SignalInlet
from nervelane.pipelines.lsl.markers import MarkerFeed

_EVENT_S = 0.1
"""How long an event's decision stands, so that a subscriber who takes only the newest message gets it."""

Emit = Callable[[protocol.RunnerEvent], None]

_PULL_S = 0.05
_FIRST_BURST_S = 1.0
_LEVEL_EVERY_S = 0.25
_LEVELS_KEPT = 80
_LEAST_LEVELS = 8
_LOUD_FACTOR = 5.0


class Connection:
    """Made when a stream is opened, and dropped when it is lost. The runner's lock guards it."""

    def __init__(
        self,
        inlet: SignalInlet,
        info: SignalInfo,
        settings: LiveSettings,
        pipeline: Pipeline | None,
        listener: Listener | None,
        backend: Backend,
        marker_feed: MarkerFeed | None,
        outlets: Outlets,
        counts: Counter[str],
        emit: Emit,
    ) -> None:
        self.inlet, self.info = inlet, info
        self._pipeline, self._marker_feed, self._counts, self._emit = pipeline, marker_feed, counts, emit
        self._listener, self._switch, self._outlets = listener, self._switch_state(), outlets
        self.timing = StreamTiming(inlet.rate_hz, settings.deadline_ms / 1000, inlet.playback_speed)
        self._tick_s = settings.deadline_ms / 10_000
        self._reported_at = self._level_at = float("-inf")
        self.received = self.stops = 0
        self.busy_since: float | None = None
        """When the chunk that is being decoded arrived."""
        self.recorder: Recorder | None = None
        self._levels: deque[float] = deque(maxlen=_LEVELS_KEPT)
        self._drift = Drift()
        self._aligner = Aligner()
        trigger = settings.markers and settings.markers.channel
        self._trigger = (
            Trigger(column_of(trigger, tuple(info.channels), info.what), trigger) if trigger else None
        )

        factors = [units.microvolts_per(info.units[column]) for column in info.signal]
        scales = np.array([factor or 1.0 for factor in factors])
        shown = Route(np.array(info.signal, np.int64), scales, inlet.channels)
        self.shown = tuple(info.channels[column] for column in info.signal)
        self._unit = "uV" if all(factors) else "counts"
        self._thinner = Thinner(shown, inlet.rate_hz)
        self._analyser = Analyser(shown, self.shown, inlet.rate_hz)
        self._watcher = Watcher(backend, self.shown, inlet.rate_hz, shown)
        self._unchecked: tuple[Route | None, set[int]] = (None, set(info.signal))
        self._comparer: Comparer | None = None
        self._event_at = 0.0
        self.last_command = LastCommand(inlet.rate_hz, inlet.channels)
        self.keep_history(settings.refit)
        self.keep_use(bool(settings.learning))

    def keep_use(self, is_on: bool) -> None:
        """Start afresh to keep the signal to learn from, or forget it."""
        spans: dict[protocol.Kept, float] = {"use": USE_S, "feedback": FEEDBACK_S} if is_on else {}
        self._to_learn = {of: History(s, self.inlet.rate_hz, self.inlet.channels) for of, s in spans.items()}

    def kept(self, of: protocol.Kept) -> History | None:
        """Signal to learn from is handed over once. Feedback spoils the use, which holds the mistake."""
        if of in ("refit", "command"):
            return self.history if of == "refit" else self.last_command.signal
        before = self._to_learn
        self.keep_use(bool(before))
        if before and of == "use":
            self._to_learn["feedback"] = before["feedback"]
        return before.get(of)

    def keep_history(self, refit: RefitSettings | None) -> None:
        """Start to keep as much of the signal as these refits need, from the next chunk on."""
        self.history = History(refit.window_s, self.inlet.rate_hz, self.inlet.channels) if refit else None

    def advance(self, lock: threading.Lock, shown: Collection[View]) -> float | None:
        """Pull a chunk, decode it and report. Returns when it arrived, or None if none came for a moment.

        `shown` has the views that someone is looking at.
        """
        samples, stamps = self.inlet.pull(_PULL_S)
        if not len(stamps):
            return None
        arrived = library.now()
        for _ in self._steps(lock, samples, stamps, arrived, shown):
            pass
        return arrived

    def poll(self, lock: threading.Lock, shown: Collection[View]) -> Steps | None:
        """The same in steps, if a chunk has come. The lock is held from the first step to the last."""
        chunk = self.inlet.poll()
        return chunk and self._steps(lock, *chunk, library.now(), shown)

    def _steps(
        self,
        lock: threading.Lock,
        samples: NDArray[Any],
        stamps: NDArray[np.float64],
        arrived: float,
        shown: Collection[View],
    ) -> Steps:
        with lock:
            self.busy_since = arrived
            yield from self._take(samples, stamps, arrived, shown)
            self.busy_since = None

    def _take(
        self, samples: NDArray[Any], stamps: NDArray[np.float64], arrived: float, shown: Collection[View]
    ) -> Steps:
        timing, pipeline, first = self.timing, self._pipeline, self.received
        self.received += len(stamps)
        correction = self.inlet.correction(arrived)
        verdict = timing.observe(stamps, correction, arrived)
        shift = correction + timing.offset_s

        hops = []
        if pipeline is not None:
            if self._trigger is not None or self._marker_feed is not None:
                for sample, text in self._markers(first, samples, stamps + shift):
                    pipeline.mark(sample, text)
            if verdict.stale:
                self._counts["skipped_samples"] += verdict.stale
                pipeline.expire(first + verdict.stale)
            if verdict.lost_s > BRIEF_S:
                pipeline.interrupt()
            if verdict.restart:
                pipeline.skip(verdict.dropped)
            elif verdict.after_silence:
                pipeline.clear_vote()
            feeder = pipeline.decoder.feeder
            invalid_before = feeder.invalid_count
            decisions: list[Decision] = []
            yield from pipeline.pushing(samples[verdict.dropped :] if verdict.dropped else samples, decisions)
            hops = [(d, float(stamps[d.sample - first]) + shift) for d in decisions if d.sample is not None]
            self._counts["hops"] += len(hops)
            self._counts["invalid_values"] += feeder.invalid_count - invalid_before
        if hops or verdict.restart or arrived - self._reported_at >= self._tick_s:
            self._report(hops, arrived, late=verdict.stale == len(stamps), restarted=verdict.restart)
            yield None  # All that follows waits until the decisions are on their way.

        if pipeline is not None:
            if pipeline.after_hop is not None:
                self._outlets.send(first, stamps + shift)
            self._prepare_next(pipeline, samples, verdict)
            if verdict.restart:
                self.last_command.cut()
            if pipeline.decoder.model.gate:
                self.last_command.add(samples[verdict.dropped :], decisions, pipeline.safe_label)
            if self._to_learn:
                if verdict.lost_s > BRIEF_S:
                    self._to_learn["feedback"].clear()
                self._to_learn["feedback"].add(samples[verdict.dropped :])
                # Nothing that the wearer does while it is disarmed or asleep is meant as a command.
                if pipeline.rule(Armed).is_armed and not self._switch[0]:
                    self._to_learn["use"].add(samples[verdict.dropped :])
        if self.recorder is not None:
            self.recorder.add_chunk(samples, stamps + shift, timing.offset_s, hops)
        if self.history is not None:
            if verdict.restart:
                self.history.clear()
            self.history.add(samples[verdict.dropped :])
        if self._unchecked_columns():
            self._watcher.push(samples)
        if pipeline is not None and hops and arrived - self._level_at >= _LEVEL_EVERY_S:
            self._level_at = arrived
            self._levels.append(pipeline.decoder.quality.level_over_quiet())
            self._drift.look(pipeline, hops[-1][0])
        if shown:
            self._show(shown, first, samples, len(hops))

    def _prepare_next(self, pipeline: Pipeline, samples: NDArray[Any], verdict: Verdict) -> None:
        """What bears only on the hops after this chunk."""
        pipeline.catch_up()
        if self.timing.is_off_rate != pipeline.rule(Paced).is_off:
            pipeline.set_pace(self.timing.is_off_rate)
        for gesture in self._listener.hear(samples, verdict) if self._listener else ():
            pipeline.press(gesture)
        if (switch := self._switch_state()) != self._switch:
            self._switch = switch
            self._emit(protocol.SwitchChanged(protocol.SwitchState(*switch)))

    def _switch_state(self) -> tuple[bool, str | None]:
        rule = self._pipeline.rule(Switched) if self._pipeline else None
        return (rule.is_asleep, rule.mode) if rule else (False, None)

    def _show(self, shown: Collection[View], first: int, samples: NDArray[Any], hops: int) -> None:
        decoder = self._pipeline.decoder if self._pipeline else None
        if "cleaned" in shown and hops and decoder and decoder.before_and_after is not None:
            if self._comparer is None or self._comparer.decoder is not decoder:
                self._comparer = Comparer(decoder)
            if (frame := self._comparer.add(self.received - decoder.feeder.pending, hops)) is not None:
                self._send_frame("cleaned", frame)
        if "signal" in shown and (frame := self._thinner.add(first, samples)) is not None:
            about = {"channels": self.shown, "unit": self._unit, "rate": self.inlet.rate_hz}
            self._send_frame("signal", {**about, **frame, "faults": self._faults()})
        if "spectrum" in shown and (frame := self._analyser.add(first, samples)) is not None:
            self._send_frame("spectrum", {"unit": self._unit, **frame})

    def _send_frame(self, view: View, frame: dict[str, Any]) -> None:
        self._emit(protocol.Frame(view, to_json(frame, inf_nan_mode="null").decode()))

    def record_to(self, recorder: Recorder) -> None:
        """Record from the next chunk on, with the channels as the pipeline understands them."""
        info, summary, signal = self.info, self.inlet.found.summary, set(self.info.signal)
        kinds = [
            (kind if names.is_signal_type(kind) else "ExG") if column in signal else "Misc"
            for column, kind in enumerate(self.inlet.metadata("type"))
        ]
        recorder.add_stream(summary, list(zip(info.channels, kinds, info.units, strict=True)), self.received)
        self.recorder = recorder

    def status(self) -> protocol.RunnerStatus:
        """All but the problem and the counts."""
        stream: protocol.OpenStream = {
            **self.inlet.found.summary,
            "labels": list(self.info.channels),
            "signal_labels": list(self.shown),
            "measured_rate": self.timing.measured_rate_hz,
            "chunk_period_ms": 1000 * self.timing.period_s,
        }
        return protocol.RunnerStatus(
            None,
            self._warnings(),
            {},
            stream,
            self._faults(),
            self._estimated(),
            self._drift.describe(),
            self._misfit(),
        )

    def _misfit(self) -> protocol.MisfitStatus | None:
        if self._pipeline is None:
            return None
        if self._pipeline.is_at_work(Paced):
            declared, measured = self.inlet.rate_hz, self.timing.measured_rate_hz
            detail = (
                f"The stream declares {declared:g} Hz, but sends {measured:.0f} Hz. "
                "Set the amplifier to the rate that it declares, or mend a link that loses samples."
            )
            return {"reason": "rate", "detail": detail}
        evidence = self._pipeline.rule(Fitting).evidence
        return {"reason": evidence.cause, "detail": evidence.words} if evidence.cause else None

    def _faults(self) -> list[protocol.ChannelFault]:
        """The channels that are faulty now, whether the model uses them or not."""
        pipeline, signal, unchecked = self._pipeline, self.info.signal, self._unchecked_columns()
        found = [
            (signal[fault.channel], fault.problem, pipeline is None)
            for fault in self._watcher.faults
            if signal[fault.channel] in unchecked
        ]
        if pipeline is not None:
            columns = pipeline.decoder.routing.columns.tolist()
            found += [(columns[fault.channel], fault.problem, fault.matters) for fault in pipeline.faults]
        return [
            {"channel": self.info.channels[column], "problem": problem, "matters": matters}
            for column, problem, matters in sorted(found)
        ]

    def _unchecked_columns(self) -> set[int]:
        """Those of the signal that the model doesn't use, and so doesn't check."""
        if self._pipeline is not None and (route := self._pipeline.decoder.routing) is not self._unchecked[0]:
            used = route.columns[self._pipeline.decoder.model.used].tolist()
            self._unchecked = (route, set(self.info.signal).difference(used))
        return self._unchecked[1]

    def _estimated(self) -> list[str]:
        """The channels that are estimated from the others now."""
        decoder = self._pipeline.decoder if self._pipeline else None
        if decoder is None or decoder.repairer is None:
            return []
        return [self.info.channels[decoder.routing.columns[column]] for column in decoder.repairer.columns]

    def _warnings(self) -> list[str]:
        """What deserves a look, though decisions go on."""
        found = self.timing.warnings()
        if estimated := self._estimated():
            found.append(f"Estimated from the other channels: {listed(estimated)}. Mend the electrodes.")
        # Rest at ten times its size looks like a gesture, so no single window gives it away.
        knows_rest = self._pipeline is not None and self._pipeline.decoder.finder is None
        if knows_rest and len(self._levels) >= _LEAST_LEVELS and min(self._levels) > _LOUD_FACTOR:
            found.append(
                "Amplitude mismatch: even at its quietest, "
                f"the signal is {min(self._levels):.0f} times as large "
                "as rest was in training. Check the scale, the unit and the amplifier's gain."
            )
        return found

    def _markers(
        self, first: int, samples: NDArray[Any], times: NDArray[np.float64]
    ) -> list[tuple[int, str]]:
        if self._trigger is not None:
            markers = self._trigger.read(first, samples)
        else:
            assert self._marker_feed is not None
            markers = self._aligner.align(first, times, self.timing.offset_s, self._marker_feed.take())
        self._counts["markers"] += len(markers)
        return markers

    def _report(
        self, hops: list[tuple[Decision, float]], arrived: float, *, late: bool, restarted: bool
    ) -> None:
        timing, pipeline = self.timing, self._pipeline
        self._reported_at = arrived
        # Reports are thinned, so the signal counts as alive until a report after the next one is due.
        patience_s = timing.allowance_s + self._tick_s
        waiting: Reason
        hop_s, waiting = (
            (0.0, "no_model") if pipeline is None else (pipeline.decoder.hop_ms / 1000, "warming_up")
        )
        if pipeline is not None and pipeline.decoder.model.layout.is_locked:
            hop_s, waiting = _EVENT_S, pipeline.between
            self._event_at = arrived if hops else self._event_at
            restarted |= waiting != "between_events" or arrived - self._event_at >= _EVENT_S
        alive_until = arrived + (patience_s if timing.knows_period else _FIRST_BURST_S)
        times = (arrived, library.now(), alive_until, arrived + hop_s + patience_s)
        self._emit(protocol.Report(hops, *times, restarted, "late" if late else waiting, self.stops))
