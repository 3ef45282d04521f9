"""Samples in, decisions out: a decoder under the policy's rules, for the engine and `predict` alike."""

import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops.intake.feeder import as_floats
from nervelane.pipelines.artifacts.components import cleaning_matrix
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.stimulus_markers import told
from nervelane.pipelines.decoding.decision import DEFAULT_SAFE_LABEL, Decision
from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.finders import UnitFinder
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.quality import Fault
from nervelane.pipelines.decoding.reasons import STATE_OF, Reason
from nervelane.pipelines.decoding.rules import RULES
from nervelane.pipelines.decoding.rules.armed import Armed
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.decoding.rules.cued import Cued
from nervelane.pipelines.decoding.rules.fitting import Fitting, Paced
from nervelane.pipelines.decoding.rules.rested import Rested
from nervelane.pipelines.decoding.rules.selected import Selected, Spelled
from nervelane.pipelines.decoding.rules.sound import Sound
from nervelane.pipelines.decoding.rules.switch import Switched, check_switch_of
from nervelane.pipelines.decoding.rules.timely import Timely
from nervelane.pipelines.models.model import Model

_Rule = TypeVar("_Rule", bound=Rule)

_PLAIN_STATE = ("received", "_origin", "_successor_origin", "_policy", "_safe_label", "_standing")


class Pipeline:
    """Decodes a signal that the caller pushes. Any chunking gives the same decisions.

    Public: the constructor, `push`, `mark`, `reset` and `set_switch`. One thread at a time may use it.
    """

    def __init__(
        self,
        model: Model,
        policy: Policy | None = None,
        *,
        safe_label: str = DEFAULT_SAFE_LABEL,
        backend: str = "auto",
    ) -> None:
        check_switch_of(policy := policy or Policy(), model)
        self._begin(Decoder(model, get_backend(backend), live=True), policy, safe_label)

    @classmethod
    def around(cls, decoder: Decoder, policy: Policy, safe_label: str) -> "Pipeline":
        """A pipeline for a decoder that the caller has built, and may have routed."""
        pipeline = cls.__new__(cls)
        pipeline._begin(decoder, policy, safe_label)
        return pipeline

    def _begin(self, decoder: Decoder, policy: Policy, safe_label: str) -> None:
        self.decoder = decoder
        self.successor: Decoder | None = None
        """A decoder that warms up beside the current one, and takes over when it is warm."""
        self.journal: Callable[[int, str, dict[str, Any]], None] | None = None
        """Gets the sample, the method and the arguments of each call that changes later decisions."""
        self.after_hop: Callable[[Decoder, int], None] | None = None
        """Gets a live decoder that has just run a hop, and the count of samples up to that hop's end."""
        self._policy, self._safe_label = policy, safe_label
        self._rules: dict[type[Rule], Any] = {kind: kind() for kind in RULES}
        self._ahead: Iterable[Window] = ()
        self.faults: Sequence[Fault] = ()
        """Those of the latest window."""
        self.between: Reason = "warming_up"
        """For a model of epochs, why there was no decision since its last event."""
        self._origin = 0
        self._successor_origin: int | None = None
        self._standing: str | None = None
        self.reset()

    def rule(self, kind: type[_Rule]) -> _Rule:
        """The pipeline's own rule of this kind."""
        found: _Rule = self._rules[kind]
        return found

    @property
    def safe_label(self) -> str:
        """The label of a decision that commands nothing."""
        return self._safe_label

    def is_at_work(self, kind: type[Rule]) -> bool:
        """Whether that rule has anything to do under the present policy."""
        return self._rules[kind] in self._at_work

    def configure(self, policy: Policy, safe_label: str, armed: bool) -> None:
        """A change of the policy or of the arming clears the vote."""
        self._note("configure", policy=policy, safe_label=safe_label, armed=armed)
        if (policy, armed) != (self._policy, self.rule(Armed).is_armed):
            self._clear()
        if armed != self.rule(Armed).is_armed:
            self.rule(Rested).interrupt()
        self._policy, self._safe_label, self.rule(Armed).is_armed = policy, safe_label, armed
        self._prepare()

    def route(self, route: Route) -> None:
        """Take chunks of a source that has other channels than the model, or another order or unit."""
        self._note("route", route=route)
        self.decoder.route(route)

    def set_gate(self, cues: Sequence[str] | None, duration: int) -> None:
        """Let commands through only for `duration` samples after one of these markers, or after any."""
        self._note("set_gate", cues=cues, duration=duration)
        self.rule(Cued).cues, self.rule(Cued).duration = None if cues is None else list(cues), duration
        self._prepare()

    def mark(self, sample: int, text: str) -> None:
        """Give a marker at the sample with this index. A model of epochs needs it before the epoch's end."""
        self._note("mark", sample=sample, text=text)
        cued, spelled = self.rule(Cued), self.rule(Spelled)
        marker = told(text) if spelled.can_spell or self.is_at_work(Selected) else None
        if marker and spelled.can_spell:
            was_used = spelled.is_used
            spelled.mark(sample, marker)
            if spelled.is_used != was_used:
                self._prepare()
            return
        if marker and cued.duration is None:  # From now on, a selection needs a trial.
            cued.cues, cued.duration = [], 0
            self._prepare()
        cued.mark(sample, text)

    def expire(self, before: int) -> None:
        """Windows that end before this sample came too late to be commands."""
        self._note("expire", before=before)
        self.rule(Timely).late_before = before
        self._prepare()

    def clear_vote(self) -> None:
        """Make the next command rest on hops from now on alone."""
        self._note("clear_vote")
        self._clear()

    def interrupt(self) -> None:
        """The signal was away for too long for any command to go on before the wearer has rested."""
        self._note("interrupt")
        self._interrupt()

    def set_pace(self, is_off: bool) -> None:
        """Say whether the samples come at a rate far from the declared one."""
        self._note("set_pace", is_off=is_off)
        self.rule(Paced).is_off = is_off
        self._prepare()

    def set_switch(self, asleep: bool, mode: str | None = None) -> None:
        """Sleep or wake, and go to a mode, as the wearer's switch would. A mode of None stays as it is."""
        switch, rule = self._policy.switch, self.rule(Switched)
        if mode is not None and mode not in (each.name for each in (switch.modes if switch else ())):
            raise MismatchError(f'The policy\'s switch has no mode "{mode}".')
        self._note("set_switch", asleep=asleep, mode=mode)
        if (asleep, mode or rule.mode) != (rule.is_asleep, rule.mode):
            rule.is_asleep, rule.mode = asleep, mode or rule.mode
            self._interrupt()
            self._prepare()

    def press(self, gesture: str) -> None:
        """Another model has found this gesture. Unless the pipeline is disarmed, its switch acts on it."""
        self._note("press", gesture=gesture)
        if self.rule(Armed).is_armed and self.rule(Switched).press(gesture):
            self._interrupt()

    def catch_up(self) -> None:
        """Do now what the next hop would otherwise begin with. It changes no decision."""
        self.rule(Fitting).catch_up()

    def clean(self, model_id: str, maps: NDArray[np.float64], rows: NDArray[np.float64], fade: int) -> None:
        """Remove these components in place of the present ones, with a cross-fade of `fade` samples.

        `maps` is (channels, components) and `rows` is (components, channels). During a swap, they are for
        whichever model has this id.
        """
        if (decoder := self._running(model_id)) is None or decoder.fader is None:
            raise MismatchError("The components are of a model that the pipeline doesn't run.")
        channels = len(decoder.model.channels)
        # In one layout, so that a replay's product has the same bits.
        maps = np.array(maps, order="C").reshape(channels, -1)
        rows = np.array(rows, order="C").reshape(-1, channels)
        self._note("clean", model_id=model_id, maps=maps, rows=rows, fade=fade)
        done = decoder.feeder.done
        decoder.fader.fade_to(cleaning_matrix(maps, rows), done, fade if done else 0)

    def track(self, model_id: str, filters: str) -> None:
        """Find the motor units with other filters of the model's shape: little-endian float32, in base64."""
        decoder = self._running(model_id)
        if decoder is None or not isinstance(decoder.finder, UnitFinder):
            raise MismatchError("The motor units are of a model that the pipeline doesn't run.")
        decoder.finder.replace(np.frombuffer(base64.b64decode(filters), "<f4"))
        self._note("track", model_id=model_id, filters=filters)

    def reset(self) -> None:
        """Take the next sample as sample 0 of a new signal."""
        self._note("reset")
        self.received = 0
        for rule in self._rules.values():
            rule.reset()
        self._restart()

    def skip(self, samples: int) -> None:
        """Count samples that won't be pushed, and warm up again after the gap."""
        self._note("skip", samples=samples)
        self.received += samples
        self._restart()

    def swap(self, successor: Decoder) -> None:
        """Hand over to another decoder between two hops, once it has seen enough signal to be warm."""
        self._note("swap", successor=successor)
        self.successor, self._successor_origin = successor, None
        if self.decoder.feeder.done == 0:
            self._restart()

    def snapshot(self) -> dict[str, Any]:
        """All that later decisions depend on, beside the decoders' own snapshots."""
        return {
            "rules": {kind.__name__: rule.snapshot() for kind, rule in self._rules.items()},
            "estimates": self.decoder.repairer and self.decoder.repairer.snapshot(),
            **{name.lstrip("_"): getattr(self, name) for name in _PLAIN_STATE},
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a snapshot. A rule that it doesn't name starts afresh."""
        for name in _PLAIN_STATE:
            setattr(self, name, snapshot[name.lstrip("_")])
        for kind, rule in self._rules.items():
            if kind.__name__ in snapshot["rules"]:
                rule.restore(snapshot["rules"][kind.__name__])
        if self.decoder.repairer is not None:
            self.decoder.repairer.restore(snapshot["estimates"])
        self._prepare()

    def push(self, samples: ArrayLike) -> list[Decision]:
        """Take (samples, channels), with the model's channels in its order and unit.

        Returns a decision for each hop that these samples complete, from the first full window on. A model
        of epochs has one for each marker, or each heartbeat, instead.
        """
        decisions: list[Decision] = []
        for _ in self.pushing(samples, decisions):
            pass
        return decisions

    def pushing(self, samples: ArrayLike, decisions: list[Decision]) -> Iterator[Callable[[], bool] | None]:
        """`push`, which adds to the list. It pauses after each launch, and gives the feeder's `is_done`."""
        chunk = self.decoder.admissible(samples)
        start, count = 0, len(chunk)
        while start < count:
            if self.successor is None:
                stop, hops = self.decoder.feeder.feed(chunk, start, count)
            else:
                chunk = as_floats(chunk)  # Any feeder takes these.
                stop, hops = self._feed_both(self.successor, chunk, start, count)
            self.received += stop - start
            start = stop
            if not hops:
                continue
            decoder = self.decoder
            yield decoder.feeder.is_done
            if decoder.is_live:
                self.decide(decoder.windows(hops, self._origin, self._safe_label), decisions)
                if self.after_hop is not None:
                    self.after_hop(decoder, self._origin + decoder.feeder.done)
            else:
                self.decide(self._ahead, decisions)  # The GPU is at work on the next ones meanwhile.
                self._ahead = decoder.windows(hops, self._origin, self._safe_label)

    def flush(self) -> list[Decision]:
        """The decisions of the last launch, which `push` keeps back if the decoder isn't live."""
        decisions: list[Decision] = []
        windows, self._ahead = self._ahead, ()
        self.decide(windows, decisions)
        return decisions

    def decide(self, windows: Iterable[Window], decisions: list[Decision]) -> None:
        """Take windows of the pipeline's decoder through the rules, and add their decisions to the list."""
        decoder, judges, standing = self.decoder, self._judges, self._standing
        rest, has_events = decoder.model.rest, decoder.has_events
        selects = self._selects
        for window in windows:
            decision, reason = window.decision, None
            window.standing, standing = standing, None
            for judge, later in judges:
                if (reason := judge(window)) is not None:
                    for overruled in later:
                        reason = overruled(window, reason) or reason
                    break
            if reason is not None:
                decision.state, decision.reason = STATE_OF[reason], reason
            elif window.candidate != rest and window.candidate is not None:
                standing = window.candidate
                decision.label = window.label or standing
            self.faults = window.faults
            if selects:
                self._add_selecting(window, reason, decisions)
            elif not has_events:
                decisions.append(decision)
            elif decoder.is_locked:
                self.between = reason if reason and decision.state != "rejected" else "between_events"
                if decoder.finder is None:
                    events = self.rule(Cued).events(window.sample + 1 - decoder.window, decoder.hop)
                    decisions += [replace(decision, event=event) for event in events]
                elif decision.event is not None:
                    decisions.append(decision)
            else:
                decision.event = {"gesture": standing, "sample": window.sample} if standing else None
                decisions.append(decision)
        self._standing = standing

    def _add_selecting(self, window: Window, reason: Reason | None, decisions: list[Decision]) -> None:
        """Only a selection is an event. A speller has a decision for each flash."""
        decision = window.decision
        if window.is_selection and reason is None:
            decision.event = {"selection": window.candidate, "sample": window.sample}
            decision.label = window.label or window.candidate or ""
        elif decision.state in ("warming_up", "asleep") and decision.evidence:
            decision.evidence = {}
            if reason == "awaiting_rest":
                self._clear_evidence()
        if decision.evidence is None:
            decision.evidence = {}
        if self.decoder.is_locked:
            self.between = (
                reason if reason and decision.state not in ("rejected", "idle") else "between_events"
            )
            if not self.rule(Spelled).due(window):
                return
        decisions.append(decision)

    def _feed_both(self, successor: Decoder, chunk: NDArray[Any], start: int, stop: int) -> tuple[int, int]:
        current = self.decoder
        # The successor starts where a hop ends, so that with the same hop it continues the same grid.
        if self._successor_origin is None and current.feeder.pending == 0:
            self._successor_origin = self.received
            successor.restart()
        stop = min(stop, start + current.hop - current.feeder.pending)
        if self._successor_origin is not None:
            stop = min(stop, start + successor.hop - successor.feeder.pending)
            _, hops = successor.feeder.feed(chunk, start, stop)
            if successor.feeder.done >= successor.window + successor.settle:
                self.decoder, self.successor, self._origin = successor, None, self._successor_origin
                self._clear()
                self._prepare()
                if current.repairer is not None and current.repairer.columns:
                    # The successor warmed up on the faulty channels themselves, mended since or not.
                    self.rule(Sound).distrust(self.received)
                return stop, hops
            successor.feeder.wait()
        return current.feeder.feed(chunk, start, stop)

    def _running(self, model_id: str) -> Decoder | None:
        return next(
            (each for each in (self.successor, self.decoder) if each and each.model.id == model_id), None
        )

    def _restart(self) -> None:
        self.catch_up()
        self.decoder, self.successor = self.successor or self.decoder, None
        self.decoder.restart()
        self.faults, self.between = (), "warming_up"
        self._origin, self._successor_origin, self._standing = self.received, None, None
        for rule in self._rules.values():
            rule.restart()
        self._prepare()

    def _interrupt(self) -> None:
        self.rule(Rested).interrupt()
        self._clear_evidence()

    def _clear_evidence(self) -> None:
        self.rule(Selected).clear()
        self.rule(Spelled).clear()

    def _clear(self) -> None:
        self._standing = None
        for rule in self._rules.values():
            rule.clear()

    def _prepare(self) -> None:
        rules: Iterable[Rule] = self._rules.values()
        self._at_work = [rule for rule in rules if rule.prepare(self._policy, self.decoder)]
        self._selects = self.is_at_work(Selected) or self.is_at_work(Spelled)
        # Offline, this Python is most of a hop's time on a GPU, so no method is looked up for each window.
        overruled = [rule.overruled for rule in self._at_work]
        self._judges = [(rule.judge, overruled[place:]) for place, rule in enumerate(self._at_work, 1)]

    def _note(self, method: str, **arguments: Any) -> None:
        if self.journal is not None:
            self.journal(self.received, method, arguments)
