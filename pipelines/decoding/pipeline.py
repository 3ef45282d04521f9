"""Samples in, decisions out: a decoder under a policy. The engine and `predict` both run this class."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.artifacts.components import cleaning_matrix
from nervelane.pipelines.artifacts.estimates import Repairer
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.decoding.commander import Commander
from nervelane.pipelines.decoding.decision import DEFAULT_SAFE_LABEL, Decision, State
from nervelane.pipelines.decoding.decoder import Decoder, PlainHop
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.quality import Fault
from nervelane.pipelines.decoding.rules.cued import Gate
from nervelane.pipelines.models.model import Model

_PLAIN_STATE = (
    "received",
    "_origin",
    "_successor_origin",
    "_bad_until",
    "_stale_before",
    "_armed",
    "_safe_label",
)


class Pipeline:
    """Decodes a signal that the caller pushes. Any chunking gives the same decisions.

    Public: the constructor, `push`, `mark` and `reset`. One thread at a time may use it.
    """

    def __init__(
        self,
        model: Model,
        policy: Policy | None = None,
        *,
        safe_label: str = DEFAULT_SAFE_LABEL,
        backend: str = "auto",
    ) -> None:
        self._begin(Decoder(model, get_backend(backend), live=True), policy or Policy(), safe_label)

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
        self._gate: Gate | None = None
        self._policy, self._armed, self._commander = policy, True, Commander(policy)
        self.configure(policy, safe_label, armed=True)
        self.reset()

    def configure(self, policy: Policy, safe_label: str, armed: bool) -> None:
        """A change of the policy or of the arming clears the vote."""
        self._note("configure", policy=policy, safe_label=safe_label, armed=armed)
        if (policy, armed) != (self._policy, self._armed):
            self._commander = Commander(policy)
        self._policy, self._safe_label, self._armed = policy, safe_label, armed

    def route(self, route: Route) -> None:
        """Take chunks of a source that has other channels than the model, or another order or unit."""
        self._note("route", route=route)
        self.decoder.route(route)

    def set_gate(self, cues: Sequence[str] | None, duration: int) -> None:
        """Let commands through only for `duration` samples after one of these markers, or after any."""
        self._note("set_gate", cues=cues, duration=duration)
        self._gate = self._gate or Gate()
        self._gate.configure(cues, duration)

    def mark(self, sample: int, text: str) -> None:
        """Give a marker at the sample with this index. A model of epochs needs it before the epoch's end."""
        self._note("mark", sample=sample, text=text)
        if self._gate is None and self.decoder.model.layout.is_locked:
            self._gate = Gate()
        if self._gate is not None:
            self._gate.mark(sample, text)

    def expire(self, before: int) -> None:
        """Windows that end before this sample came too late to be commands."""
        self._note("expire", before=before)
        self._stale_before = before

    def clear_vote(self) -> None:
        """Make the next command rest on hops from now on alone."""
        self._note("clear_vote")
        self._commander.clear()

    def clean(self, model_id: str, maps: NDArray[np.float64], rows: NDArray[np.float64], fade: int) -> None:
        """Remove these components in place of the present ones, with a cross-fade of `fade` samples.

        `maps` is (channels, components) and `rows` is (components, channels). During a swap, they are for
        whichever model has this id.
        """
        matches = (each for each in (self.successor, self.decoder) if each and each.model.id == model_id)
        if (decoder := next(matches, None)) is None or decoder.fader is None:
            raise MismatchError("The components are of a model that the pipeline doesn't run.")
        channels = len(decoder.model.channels)
        # In one layout, so that a replay's product has the same bits.
        maps = np.array(maps, order="C").reshape(channels, -1)
        rows = np.array(rows, order="C").reshape(-1, channels)
        self._note("clean", model_id=model_id, maps=maps, rows=rows, fade=fade)
        done = decoder.feeder.done
        decoder.fader.fade_to(cleaning_matrix(maps, rows), done, fade if done else 0)

    def reset(self) -> None:
        """Take the next sample as sample 0 of a new signal."""
        self._note("reset")
        self.received = self._stale_before = 0
        if self._gate is not None:
            self._gate.close()
        self._restart()

    def skip(self, samples: int) -> None:
        """Count samples that won't be pushed, and warm up again after the gap."""
        self._note("skip", samples=samples)
        self.received += samples
        self._restart()

    def _note(self, method: str, **arguments: Any) -> None:
        if self.journal is not None:
            self.journal(self.received, method, arguments)

    def _restart(self) -> None:
        self.decoder, self.successor = self.successor or self.decoder, None
        self.decoder.restart()
        self.faults: Sequence[Fault] = ()
        """Those of the latest window."""
        self.between: State = "warming_up"
        """For a model of epochs, the state since its last event."""
        self._origin = self.received
        self._successor_origin: int | None = None
        self._bad_until = 0
        self._commander.clear()

    def swap(self, successor: Decoder) -> None:
        """Hand over to another decoder between two hops, once it has seen enough signal to be warm."""
        self._note("swap", successor=successor)
        self.successor, self._successor_origin = successor, None
        if self.decoder.feeder.done == 0:
            self._restart()

    def snapshot(self) -> dict[str, Any]:
        """All that later decisions depend on, beside the decoders' own snapshots."""
        return {
            "policy": self._policy,
            "commander": self._commander.snapshot(),
            "gate": self._gate and self._gate.snapshot(),
            "estimates": self.decoder.repairer and self.decoder.repairer.snapshot(),
            **{name.lstrip("_"): getattr(self, name) for name in _PLAIN_STATE},
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a snapshot."""
        self._policy, self._commander = snapshot["policy"], Commander(snapshot["policy"])
        self._commander.restore(snapshot["commander"])
        self._gate = snapshot["gate"] and Gate.restored(snapshot["gate"])
        if self.decoder.repairer is not None:
            self.decoder.repairer.restore(snapshot["estimates"])
        for name in _PLAIN_STATE:
            setattr(self, name, snapshot[name.lstrip("_")])

    def push(self, samples: ArrayLike) -> list[Decision]:
        """Take (samples, channels), with the model's channels in its order and unit.

        Returns a decision for each hop that these samples complete, from the first full window on. A model
        of epochs has one for each marker instead.
        """
        chunk = self.decoder.admissible(samples)
        decisions: list[Decision] = []
        start, count = 0, len(chunk)
        while start < count:
            if self.successor is None:
                stop, hops = self.decoder.feeder.feed(chunk, start, count)
            else:
                stop, hops = self._feed_both(self.successor, chunk, start, count)
            self.received += stop - start
            start = stop
            self._decide_launch(hops, decisions)
        return decisions

    def play(self, blocks: Iterable[ArrayLike]) -> Iterator[Decision]:
        """The decisions that `push` gives for these long blocks, with no swap under way.

        Those of one launch are made while the GPU works on the next.
        """
        decoder, feeder = self.decoder, self.decoder.feeder
        waiting: Iterator[Decision] = iter(())
        try:
            for chunk in map(decoder.admissible, blocks):
                start = 0
                while start < len(chunk):
                    stop, hops = feeder.feed(chunk, start, len(chunk))
                    self.received, start = self.received + stop - start, stop
                    yield from waiting
                    feeder.wait()
                    if hops > 1 and not decoder.is_locked and (plain := decoder.plain_hops(hops)):
                        waiting = self._decide_plain(decoder, plain)
                    else:
                        yield from self._decide_launch(hops, [])
        except NervelaneError:  # A file is damaged from here on.
            yield from waiting
            raise
        finally:
            feeder.wait()  # If the caller stops early, the buffers mustn't be freed under a launch.
        yield from waiting

    def _decide_launch(self, hops: int, decisions: list[Decision]) -> list[Decision]:
        decoder, index = self.decoder, 0
        end = decoder.feeder.done - hops * decoder.hop
        while index < hops:
            end += decoder.hop
            if end < decoder.window:
                decoder.feeder.wait()
            elif decoder.is_locked:
                decisions += self._of_events(decoder, index, end)
            else:
                decisions.append(self._decide(decoder, index, end))
            index += 1
        return decisions

    def _decide_plain(self, decoder: Decoder, hops: Iterator[PlainHop]) -> Iterator[Decision]:
        """`_decide` for windows that have an answer and no fault. It reads nothing that a launch writes."""
        model, commander, before, self.faults = decoder.model, self._commander, self._origin - 1, ()
        label, controls, is_free = self._safe_label, model.safe_controls, False
        for end, shares, best, efforts in hops:
            sample = before + end
            decision = Decision(
                "rejected", label, sample, best, shares[best], shares, model.id, (), {**controls}
            )
            if is_free or (state := self._obstacle(decoder, sample, end)) is None:
                is_free = self._gate is None  # Any other obstacle ends for good.
                commander.command(decision, decoder, (), efforts)
            else:
                decision.state = state
                commander.clear()
            yield decision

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
                self._commander.clear()
                if current.repairer is not None and current.repairer.columns:
                    # The successor warmed up on the faulty channels themselves, mended since or not.
                    self._stay_bad(self.received + successor.window + successor.settle)
                return stop, hops
            successor.feeder.wait()
        return current.feeder.feed(chunk, start, stop)

    def _of_events(self, decoder: Decoder, index: int, end: int) -> list[Decision]:
        decision = self._decide(decoder, index, end)
        self.between = "idle" if decision.state in ("active", "rejected") else decision.state
        events = self._gate.events(self._origin + end - decoder.window, decoder.hop) if self._gate else ()
        return [replace(decision, event=event) for event in events]

    def _decide(self, decoder: Decoder, index: int, end: int) -> Decision:
        # All that doesn't need the results comes first, while the GPU is still at work.
        model, feeder = decoder.model, decoder.feeder
        sample = self._origin + end - 1
        state = self._obstacle(decoder, sample, end)
        row = decoder.answer_rows[index]
        decision = Decision(
            "rejected", self._safe_label, sample, None, None, {}, model.id, (), {**model.safe_controls}
        )
        probabilities = decision.probabilities
        feeder.wait()

        # One plain loop: with cold caches, each further built-in function would cost more than all of it.
        prediction, confidence, place = None, 0.0, 0
        for name in model.classes:
            probability = probabilities[name] = row[place]
            if probability > confidence:
                prediction, confidence = name, probability
            place += 1
        has_answer = prediction is not None if place else isfinite(sum(row))  # It may be NaN.
        faults = self.faults = decoder.quality.faults(feeder, index, end)
        repairer = decoder.repairer
        if repairer is not None and (faults or not repairer.is_idle):
            faults = self._estimate(decoder, repairer, decision, sample)
            state = self._obstacle(decoder, sample, end)
        if not has_answer or (
            faults and sum(fault.matters for fault in faults) > self._policy.max_bad_channels
        ):
            # The fault stays in the window and the filters after the check has stopped seeing it.
            self._stay_bad(sample + 1 + decoder.window - decoder.quality.span + decoder.settle)
            state = self._obstacle(decoder, sample, end)

        if prediction is None:
            probabilities.clear()
        else:
            decision.prediction, decision.confidence = prediction, confidence
        if state is None:
            self._commander.command(decision, decoder, row, decoder.effort_rows[index])
        else:
            decision.state = state
            self._commander.clear()
        return decision

    def _estimate(self, decoder: Decoder, repairer: Repairer, decision: Decision, sample: int) -> list[Fault]:
        """Estimate faulty channels from the next hop on. Returns the faults with no estimate in this one."""
        estimated, faulty = repairer.columns, [fault.channel for fault in self.faults if fault.matters]
        decision.estimated = tuple(decoder.model.channels[column] for column in estimated)
        # A channel comes back once its filters have long forgotten the fault, so a loose one can't flutter.
        hold = decoder.window + 3 * decoder.settle
        # A regression has no confidence to show that an estimate misleads it.
        if repairer.follow(faulty, sample, hold, self._policy.max_estimated_channels * bool(decoder.numbers)):
            self._stay_bad(sample + 1 + decoder.window + decoder.settle)
        return [fault for fault in self.faults if fault.channel not in estimated]

    def _stay_bad(self, until: int) -> None:
        self._bad_until = max(self._bad_until, until)

    def _obstacle(self, decoder: Decoder, sample: int, end: int) -> State | None:
        """The first reason why this window can't be a command, whatever the model says."""
        if not self._armed:
            return "disarmed"
        if sample < self._stale_before:
            return "no_signal"
        if sample < self._bad_until:
            return "bad_signal"
        if end < decoder.window + decoder.settle:
            return "warming_up"
        gate = self._gate
        if gate is None or decoder.is_locked:
            return None
        return None if gate.is_open(sample + 1 - decoder.window - decoder.delay, sample) else "idle"
