"""Plays signal through one model at several cautions, for the price of one pass through its graph."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.predict import played
from nervelane.pipelines.decoding.rules.selected import Selected
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.recording import Span

REJECTED, BAD_SIGNAL, WARMING_UP, IDLE = -1, -2, -3, -4
"""A hop's outcome where it is not the number of an active class. A regression's is 1 while it moves."""

_INACTIVE = {"rejected": REJECTED, "bad_signal": BAD_SIGNAL, "warming_up": WARMING_UP}


class Played(NamedTuple):
    """Of each hop of a span."""

    probabilities: NDArray[np.float32]
    """(hops, classes)"""
    outcomes: NDArray[np.int64]
    """(cautions, hops)"""
    forces: NDArray[np.float32]
    """(hops, forces): a classifier's estimates for the class that it predicts, as shares of their ranges."""


class Bench:
    """A segment may begin in mid-gesture and has no wearer to work a switch, so those rules are left out."""

    def __init__(self, model: Model, policy: Policy, cautions: Sequence[float], backend: str) -> None:
        self._decoder = Decoder(model, get_backend(backend), live=False)
        self._numbers = {label: number for number, label in enumerate(model.classes)}
        self._velocities = [control.name for control in model.controls if control.kind == "velocity"]
        policies = (
            policy.model_copy(update={"caution": c, "await_rest": False, "switch": None}) for c in cautions
        )
        self._pipelines = [Pipeline.around(self._decoder, each, model.rest or "") for each in policies]

    def play(self, span: Span) -> Played:
        """From a fresh start."""
        decoder = self._decoder
        decoder.route(match(decoder.model.input, span.recording.info))
        hops = (span.stop - span.start) // decoder.hop
        outcomes = np.full((len(self._pipelines), hops), IDLE if decoder.is_locked else WARMING_UP)
        rows = np.zeros((hops, len(self._numbers)), np.float32)
        self._forces = np.zeros(
            (hops, len(decoder.model.blueprint.controls) * bool(self._numbers)), np.float32
        )
        for number, decision in self._decisions(span):
            hop = (decision.sample or 0) // decoder.hop
            outcomes[number, hop] = self._outcome(decision)
            if number == 0:
                rows[hop] = list(decision.probabilities.values()) or 0
        return Played(rows, outcomes, self._forces)

    def _decisions(self, span: Span) -> Iterator[tuple[int, Decision]]:
        decoder = self._decoder
        for pipeline in self._pipelines:
            pipeline.reset()
        if decoder.is_locked:
            # A recording's labels name no symbols, so each flash has a decision of its own.
            yield from ((0, decision) for decision in played(self._pipelines[0], *span))
            return
        # A model without rest selects within cues, as it must live.
        is_cued = decoder.model.rest is None and self._pipelines[0].is_at_work(Selected)
        cues = deque(span.recording.trials_between(span.start, span.stop) if is_cued else ())
        for block in span.recording.blocks(span.start, span.stop):
            for _, hops in decoder.feeder.run(block):
                while cues and (at := cues[0].start - span.start) < decoder.feeder.done:
                    cues.popleft()
                    for pipeline in self._pipelines:
                        pipeline.mark(at, "trial")
                for window in decoder.windows(hops, 0, "") if self._forces.size else ():
                    first = len(self._numbers) + self._numbers.get(window.candidate or "", 0)
                    self._forces[window.sample // decoder.hop] = window.efforts[first :: len(self._numbers)]
                for number, pipeline in enumerate(self._pipelines):
                    decisions: list[Decision] = []
                    pipeline.decide(decoder.windows(hops, 0, decoder.model.rest or ""), decisions)
                    yield from ((number, decision) for decision in decisions)

    def _outcome(self, decision: Decision) -> int:
        if decision.state != "active":
            return _INACTIVE.get(decision.state, IDLE)
        if self._numbers:
            return self._numbers[decision.label]
        return int(any(decision.controls[name] for name in self._velocities))
