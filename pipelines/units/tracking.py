"""Follows motor units as their action potentials change. This runs in a worker, and never in the engine."""

import base64
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.kernels.learners.separation import SAME_SHARE, Grid
from nervelane.kernels.ops.pulses import SILHOUETTE
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.cleaning.recent import good_spans, input_of
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.stages.motor_units import LEVEL_S, MotorUnits, levels_of, liveliest

UnitState: TypeAlias = Literal["followed", "silent", "lost"]

_FOLLOWED: UnitState = "followed"
_TELLING_FIRINGS, _TELLING_S = 80, 10.0
_LEAST_LIKENESS, _MOST_GROWTH = 0.9, 1.5
_LEAST_HEARD_LIKENESS, _HEARD_SHARE = 0.8, 0.9
"""It may have changed more if the old filter still finds the same firings."""
_LEEWAY = 0.03
"""A silhouette may fall so far under the least that a unit needed to be found, or the old filter's."""


@dataclass(frozen=True)
class Tracks:
    """A model's units as they are now. Each keeps its row, and so its name."""

    filters: NDArray[np.float32]
    shapes: NDArray[np.float32]
    silhouettes: tuple[float, ...]
    states: tuple[UnitState, ...]

    @classmethod
    def of(cls, model: Model) -> Self:
        """As they were trained."""
        _, _, learned = _stage_of(model)
        count = len(learned["lags"])
        return cls(
            learned["filters"],
            learned["shapes"],
            tuple(learned["silhouettes"].tolist()),
            (_FOLLOWED,) * count,
        )

    def packed(self) -> str:
        """For `Pipeline.track`. A lost unit's filter is 0, since wrong firings are worse than none."""
        found = np.array([state != "lost" for state in self.states])
        return base64.b64encode((self.filters * found[:, None, None]).astype("<f4").tobytes()).decode()


def track(
    model: Model, before: Tracks, raw: NDArray[Any], route: Route, backend: Backend, least_s: float
) -> Tracks:
    """Fit each unit's filter again to `raw`, a continuous stretch of the source, where that passes a check.

    Raises `TrainingError` if there is under `least_s` of good signal.
    """
    key, stage, learned = _stage_of(model)
    raw, rate_hz = raw[: len(raw) - len(raw) % model.layout.hop], model.rate_hz
    spans = good_spans(model, raw, route, backend, least_s)
    cleaned = input_of(key, model, raw, route, backend).segments[0]
    signal = liveliest([cleaned[start:stop] for start, stop in spans], rate_hz) * ~learned["left_out"]
    filters, shapes = before.filters.copy(), before.shapes.copy()
    silhouettes, states = list(before.silhouettes), list(before.states)
    for number, span in enumerate(stage.spans(model.channels)):
        if not len(rows := np.flatnonzero(learned["grids"] == number)):
            continue
        with backend.batch():
            grid = Grid(backend, signal[:, span], rate_hz, filters.shape[1], learned[f"covariances{number}"])
            old, fired = grid.judged(filters[rows, :, span])
            new = grid.polished(grid.like(shapes[rows, :, span]))
            units, both = grid.units(new), grid.shared(new.joined(old).trains)
            is_sound = grid.are_units(new, stage.least_silhouette - _LEEWAY)
            was_sound = grid.are_units(old, stage.least_silhouette - _LEEWAY)
        common, heard = both[: len(rows), : len(rows)], np.diag(both, len(rows))
        old_scores, counts = backend.download(old.scores)[:, SILHOUETTE], np.diag(common)
        likeness, growth = _compared(shapes[rows, :, span], units.shapes)
        is_heard = was_sound & (np.minimum(heard, fired) >= _HEARD_SHARE * np.maximum(counts, fired))
        least = np.where(is_heard, _LEAST_HEARD_LIKENESS, _LEAST_LIKENESS)
        is_same = is_sound & (likeness >= least) & (np.abs(np.log(growth)) <= np.log(_MOST_GROWTH))
        # Where two filters have come to hear one unit, it keeps the name of the one that it is more like.
        twins = (common > SAME_SHARE * np.minimum.outer(counts, counts)) & is_same
        is_same &= ~(twins & (likeness > likeness[:, None])).any(axis=1)
        active_s = LEVEL_S * (levels_of(signal[:, span], rate_hz) >= learned["levels"][rows, None]).sum(
            axis=1
        )
        for own, row in enumerate(rows):
            if is_same[own] and counts[own] >= _TELLING_FIRINGS:
                states[row], silhouettes[row] = (
                    "followed",
                    float(max(units.silhouettes[own], old_scores[own])),
                )
                if units.silhouettes[own] >= old_scores[own] - _LEEWAY:
                    filters[row, :, span], shapes[row, :, span] = units.filters[own], units.shapes[own]
            elif is_same[own] and was_sound[own]:
                states[row] = "followed"
            elif fired[own] >= _TELLING_FIRINGS or active_s[own] >= _TELLING_S:
                states[row] = "lost"
            elif states[row] != "lost":
                states[row] = "silent"
    return Tracks(filters, shapes, tuple(silhouettes), tuple(states))


def _stage_of(model: Model) -> tuple[str, MotorUnits, Learned]:
    own = recipes.paths(model.recipe)[0].features
    return next((key, stage, model.learned[key]) for key, stage in own if isinstance(stage, MotorUnits))


def _compared(old: NDArray[np.float32], new: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each unit, the cosine between two action potentials, and the ratio of their sizes."""
    old_sizes, new_sizes = (np.linalg.norm(each, axis=(1, 2)) + 1e-12 for each in (old, new))
    return np.sum(old * new, axis=(1, 2)) / old_sizes / new_sizes, new_sizes / old_sizes
