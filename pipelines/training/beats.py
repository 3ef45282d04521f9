"""Heartbeats to learn from: those that the model's detector finds, with their annotations' classes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, get_backend
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.beats import AGE
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.models.model import Blueprint
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recordings.recording import Recording, Trial
from nervelane.pipelines.stages.beats import Beats
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal, Unread, admitted
from nervelane.pipelines.training.windows import Segment

CLASSES = ("N", "S", "V")
OTHER = ""
"""A fusion, a paced or an unreadable beat. It must be found, but has no class here."""
_GROUPS = {"N": "NLRBej", "S": "AaJSn", "V": "VEr", OTHER: "F/fQ?"}
_CLASS_OF = {symbol: name for name, symbols in _GROUPS.items() for symbol in symbols}
_TOLERANCE_S = 0.15
_LEAD_TWO = re.compile(r"(ecg|ekg|lead|ml)?\W*ii", re.IGNORECASE)


class Annotations(NamedTuple):
    """A recording's beats."""

    samples: NDArray[np.int64]
    classes: NDArray[np.str_]
    flutter: list[tuple[int, int]]
    """Stretches of ventricular flutter or fibrillation, which have no beats."""
    tolerance: int

    @classmethod
    def of(cls, recording: Recording) -> "Annotations":
        """From WFDB's symbols, grouped as the AAMI does. Raises `TrainingError` if there are none."""
        beats = [trial for trial in recording.trials if trial.label in _CLASS_OF]
        if not beats:
            raise TrainingError(
                f"{recording.name} has no annotated beats. It needs a WFDB annotation file beside it, or a "
                "label such as N, A or V at each beat. See --label-column and --events."
            )
        flutter: list[tuple[int, int]] = []
        for trial in recording.trials:
            if trial.label == "[":
                flutter.append((trial.start, recording.samples))
            elif trial.label == "]" and flutter:
                flutter[-1] = (flutter[-1][0], trial.start)
        samples, classes = zip(*((trial.start, _CLASS_OF[trial.label]) for trial in beats), strict=True)
        return cls(np.array(samples), np.array(classes), flutter, round(_TOLERANCE_S * recording.rate_hz))

    def counted(self, found: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each sample lies in the annotated time, and in no flutter."""
        inside = (found >= self.samples[0] - self.tolerance) & (found <= self.samples[-1] + self.tolerance)
        for start, stop in self.flutter:
            inside &= (found < start) | (found > stop)
        return np.asarray(inside)

    def matched(self, found: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each found beat, the number of its annotation, or -1. Each has at most one, the nearest."""
        nearest = np.searchsorted((self.samples[1:] + self.samples[:-1]) / 2, found)
        distances, numbers = np.abs(self.samples[nearest] - found), np.full(len(found), -1)
        order = np.argsort(distances, kind="stable")
        best = order[np.unique(nearest[order], return_index=True)[1]]
        numbers[best] = np.where(distances[best] <= self.tolerance, nearest[best], -1)
        return numbers


def lead_of(recording: Recording) -> str:
    """Lead II if there is one, and else the first."""
    return next(filter(_LEAD_TWO.fullmatch, recording.channels), recording.channels[0])


def classes_for(classes: Sequence[str] | None, rest: str | None) -> list[str]:
    """With the arguments of `train`."""
    if classes or rest:
        raise TrainingError("The classes of heartbeats are N, S and V. Leave --classes and --rest out.")
    return list(CLASSES)


def beat_segments(
    recording: Recording, layout: Layout, settle_s: float, *, blueprint: Blueprint, backend: str
) -> Iterator[Segment]:
    """A trial goes from a beat to the end of the hop that decides on it.

    What is found and is no beat counts as N, so that the model learns to raise no alarm over noise.
    """
    if settle_s:
        raise TrainingError("--settle has no effect on heartbeats. Leave it out.")
    notes, route = Annotations.of(recording), match(blueprint.input, recording.info)
    for start, stop in recording.segments:
        if (hops := (stop - start) // layout.hop) * layout.hop < layout.window:
            continue
        blocks = recording.blocks(start, start + hops * layout.hop)
        whole = admitted([Unread(blocks, hops * layout.hop, route)], recipes.blocks_offset(blueprint.recipe))
        ages = _ages(blueprint, TrainingSignal(get_backend(backend), layout, 0, whole, [np.arange(hops)]))
        ages[: -(-layout.window // layout.hop) - 1] = 0
        decided = np.flatnonzero(ages)
        ends = start + (decided + 1) * layout.hop
        found = ends - 1 - ages[decided]
        numbers = notes.matched(found)
        labels = np.where(numbers < 0, CLASSES[0], notes.classes[numbers])
        kept = notes.counted(found) & (labels != OTHER)
        rows = zip(*(each[kept].tolist() for each in (found, ends, labels, decided)), strict=True)
        yield Segment(
            start, stop, [(Trial(at, end, label, 0), np.array([hop])) for at, end, label, hop in rows]
        )


def _ages(blueprint: Blueprint, signal: TrainingSignal) -> NDArray[np.int64]:
    for _, filtering in recipes.trunk(blueprint.recipe):
        signal = signal.after(filtering, filtering.fit(signal))
    stage = Beats()
    learned = stage.fit(signal)

    def kernel(space: Workspace, source: Array, told: Array) -> Step:
        return stage.bind(
            space, signal.layout, learned, source, space.rows(stage.width(signal.layout)), 0, told
        )

    return np.asarray(signal.per_window(kernel, (2,))[:, AGE], np.int64)
