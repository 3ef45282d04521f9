"""Judges the movements of an update as a set, so that one that was never taught isn't learned as a gesture.

On a new day every gesture lies away from its class, and an untaught movement may lie no further. But the
wearer makes each gesture in one way, and a band that has moved changes them all alike. The classes here are
the calibration's, so no earlier update has a say in the next.
"""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.likeness import KINDS
from nervelane.pipelines.adaptation.alignment import Turn
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.signatures import Gaussians, Labels, Rows

_PLACES = np.linspace(-1.25, 1.25, 11)
_POOLED_SHARE = 0.5
_ROUNDS = 3
_HALF_SAY, _ABSENT = 4.0, 8.0
"""The distance at which a gesture has half a say in the day's shift, and that of one that wasn't made."""
_SAME = 1.5
"""The distance within which two movements of one day are the same."""
_LEAST_LEAD = 1.25
"""How many times as far as the nearest movement a different one must be, or neither has the class."""
_NEAR, _MOST_BEYOND_USUAL = 2.0, 1.75
"""A gesture is this near its class, or at most so many times as far as is usual in the update."""


class Claims:
    """Each movement is given by the median of its signatures. Distances are like the rest gate's."""

    def __init__(self, gate: Learned, rest: int | None, centres: Rows, *, ring: bool) -> None:
        self._shapes, self._gestures = centres[:, 1:], np.flatnonzero(np.arange(len(gate["means"])) != rest)
        own = gate["covariances"]
        covariances = (1 - _POOLED_SHARE) * own + _POOLED_SHARE * own[self._gestures].mean(axis=0)
        self._whiteners = Gaussians(gate["means"], covariances).whiteners()
        means, channels = gate["means"][self._gestures, 1:], len(gate["pairs"])
        blends = (np.kron(np.eye(KINDS), Turn(each).blend(channels)) for each in (_PLACES if ring else [0.0]))
        self._distances = min((self._fit(means @ each.T) for each in blends), key=lambda fit: fit[0])[1]

    def upheld(self) -> Labels:
        """Each one's class, or -1. A class goes to its nearest movement, and to repetitions of that."""
        classes, distances = self._gestures[self._distances.argmin(axis=0)], self._distances.min(axis=0)
        claimants = {label: np.flatnonzero(classes == label) for label in np.unique(classes)}
        usual = np.median([distances[own].min() for own in claimants.values()])
        upheld = np.full(len(classes), -1)
        for label, own in claimants.items():
            best = own[distances[own].argmin()]
            is_same = self.resemble(best, label)[own]
            has_lead = np.all(distances[own[~is_same]] > _LEAST_LEAD * distances[best])
            if has_lead and distances[best] < max(_NEAR, _MOST_BEYOND_USUAL * usual):
                upheld[own[is_same]] = label
        return upheld

    def resemble(self, movement: int, label: int) -> NDArray[np.bool_]:
        """Whether each movement is the same as this one, which is of that class."""
        apart = (self._shapes - self._shapes[movement]) @ self._whiteners[label]
        return np.asarray((apart**2).mean(axis=1) < _SAME)

    def _fit(self, means: Rows) -> tuple[float, Rows]:
        """How badly these gestures fit, and (gestures, movements) distances without the day's shift.

        Each gesture's shift comes from the others, so that a movement can't pull a class onto itself.
        """
        offsets, shifts = self._shapes - means[:, None], np.zeros_like(means)
        for _ in range(_ROUNDS):
            distances = (((offsets - shifts[:, None]) @ self._whiteners[self._gestures]) ** 2).mean(axis=2)
            claimed = np.where(distances == distances.min(axis=0), distances, np.inf)
            least = claimed.min(axis=1, keepdims=True)
            says = 1 / (1 + (least / _HALF_SAY) ** 2)
            pulls = says * offsets[np.arange(len(means)), claimed.argmin(axis=1)]
            shifts = (pulls.sum(axis=0) - pulls) / (says.sum() - says + 1)
        return float(np.log1p(np.minimum(least, _ABSENT)).sum()), distances
