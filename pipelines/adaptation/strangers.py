"""Keeps refused what an update didn't learn. A class that follows its gesture might else come to cover it."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.models.memory import USE_KEY
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.stages.signatures import START_LIMIT, Gaussians, fit_margins

_MOST, _MOST_OF_AN_UPDATE = 1000, 250
_NEAR = 2 * START_LIMIT


@dataclass(frozen=True)
class Strangers:
    """Windows of movements that commanded nothing, while the gestures were made in another way.

    Unlike background, one is barred only from those gestures, since it may be another that wasn't recognised.
    """

    strangers: NDArray[np.float32]
    """(windows, signature)"""
    barred: NDArray[np.bool_]
    """(windows, classes)"""

    @classmethod
    def of(cls, model: Model) -> Self:
        """Those that the model remembers."""
        if use := model.learned[USE_KEY]:
            return cls(use["strangers"], use["barred"])
        classes, width = model.gate["means"].shape
        return cls(np.zeros((0, width), np.float32), np.zeros((0, classes), bool))

    @property
    def arrays(self) -> Learned:
        """For `USE_KEY`."""
        return vars(self)

    def followed_by(self, newer: Self) -> Self:
        """The oldest make room."""
        step = max(-(-len(newer.barred) // _MOST_OF_AN_UPDATE), 1)
        return type(self)(
            *(np.concatenate([own, newer.arrays[name][::step]])[-_MOST:] for name, own in self.arrays.items())
        )

    def admitted_to(self, label: int) -> Self:
        """With none barred from this class."""
        return dataclasses.replace(self, barred=self.barred & (np.arange(self.barred.shape[1]) != label))

    def kept_out_of(self, gate: Learned, rest: int | None) -> Learned:
        """The gate, with margins over these as well as over its background."""
        gaussians, rows = Gaussians(gate["means"], gate["covariances"]), self.strangers.astype(np.float64)
        barred = self.barred & (gaussians.distances(rows) < _NEAR)
        if not barred.any():
            return gate
        barred = np.r_[np.ones((len(gate["others"]), barred.shape[1]), bool), barred]
        taught, labels = gate["taught"].astype(np.float64), gate["labels"].astype(np.int64)
        margins = fit_margins(gaussians, taught, labels, np.r_[gate["others"], rows], rest, barred)
        return {**gate, "margins": margins}
