"""Finds how the electrodes sit now: an armband's rotation and flip, and each channel's gain.

All is in log power, where a gain is a sum, and a turn by part of a place is a blend of two neighbours.
A class is a Gaussian: as wide as it was in training, plus what a new day adds.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.training.levels import class_means

Floats: TypeAlias = NDArray[np.float64]

# Standard deviations, in log power, of what differs between two days.
_CHANNEL_IN_CLASS = 0.8
_EFFORT = 0.3
_GAIN = 0.4

_STEPS_PER_PLACE = 4
_ROUNDS = 6
_HALF_SAY_ROWS = 3
_EVENNESS = 10.0
_ROWS_OF_EVIDENCE = 16  # Rows overlap, and a gesture's all err alike, so there are few independent ones.
_TURN_MARGIN = 5.0


class Turn(NamedTuple):
    """What channel c heard in training, channel `places + c` hears now, or `places - c` if flipped."""

    places: float = 0.0
    flipped: bool = False

    def blend(self, channels: int) -> Floats:
        """(channels now, channels then)"""
        then = (-1 if self.flipped else 1) * (np.arange(channels) - self.places)
        apart = (then[:, None] - np.arange(channels) + channels / 2) % channels - channels / 2
        return np.asarray(np.maximum(1 - np.abs(apart), 0))

    def sources(self, channels: int) -> NDArray[np.int64]:
        """For each channel now, the nearest one then."""
        return np.asarray(self._replace(places=round(self.places)).blend(channels).argmax(axis=1))


@dataclass(frozen=True)
class Alignment:
    """The likeliest turn and gains. Levels are (classes, channels now)."""

    turn: Turn
    turned: Floats
    """The remembered levels after the turn's whole places alone."""
    expected: Floats
    """The same after the whole turn, and the gains."""
    found: Floats
    """The mean of each class's rows."""
    costs: Floats
    """(rows, classes): the negative log likelihood, but for a constant."""
    misfit: float = 0.0
    """The same of the whole fit."""


class Classes:
    """The remembered classes, from the mean level and the label of each snippet."""

    def __init__(self, levels: Floats, labels: NDArray[np.int64], rest: int | None) -> None:
        self.count = int(labels.max()) + 1
        self.gestures = np.arange(self.count) != rest
        self.means = class_means(levels, labels, self.count)
        residuals = levels - self.means[labels]
        self._covariance = residuals.T @ residuals / len(residuals)

    def unmoved(self) -> Alignment:
        """For a recording that holds too little to tell."""
        return Alignment(Turn(), self.means, self.means, self.means, np.zeros((0, self.count)))

    def align(self, rows: Floats, labels: NDArray[np.int64] | None, *, ring: bool) -> Alignment:
        """Try every turn of a `ring` on the new levels, (rows, channels).

        Without labels, each turn gets its own by expectation maximisation, with the gestures about equally
        frequent. Arrays here have a first axis of turns.
        """
        channels = rows.shape[1]
        places = np.arange(channels * _STEPS_PER_PLACE) / _STEPS_PER_PLACE
        turns = [Turn(float(p), flipped) for flipped in (False, True) for p in places] if ring else [Turn()]
        blends, identity = np.array([turn.blend(channels) for turn in turns]), np.eye(channels)
        centre = rows.mean()
        rows, means = rows - centre, (self.means + self._common_gain(rows) - centre) @ blends.mT
        precision = np.linalg.inv(
            blends @ self._covariance @ blends.mT + _CHANNEL_IN_CLASS**2 * identity + _EFFORT**2
        )
        gain_precision = np.linalg.inv(_GAIN**2 * (identity + 1))
        squares = ((rows @ precision) * rows).sum(axis=2, keepdims=True)

        def costs_of(expected: Floats) -> Floats:
            pulls = expected @ precision
            return np.asarray((squares + (pulls * expected).sum(axis=2)[:, None]) / 2 - rows @ pulls.mT)

        gains, boosts = np.zeros((len(turns), 1, channels)), np.zeros((len(turns), 1, self.count))
        for _ in range(_ROUNDS if labels is None else 1):
            if labels is None:
                shares = evened(costs_of(means + gains), self.gestures, boosts, rounds=4)
            else:
                shares = np.eye(self.count)[None, labels]
            counts = shares.sum(axis=1)[..., None] + 1e-3
            found = shares.mT @ rows / counts
            # Each class has one say in the gains, however long it was held.
            says = counts / (counts + _HALF_SAY_ROWS)
            pull = (says * (found - means)).sum(axis=1, keepdims=True) @ precision
            gains = np.linalg.solve(says.sum(axis=1, keepdims=True) * precision + gain_precision, pull.mT).mT

        costs, held = costs_of(means + gains), counts[:, self.gestures]
        misfits = (shares * (costs + np.log(shares + 1e-30))).sum(axis=(1, 2))
        if labels is None:
            misfits += _EVENNESS * (held * np.log(held / held.mean(axis=1, keepdims=True))).sum(axis=(1, 2))
        misfits *= _ROWS_OF_EVIDENCE / len(rows)
        misfits += (gains @ gain_precision * gains).sum(axis=(1, 2)) / 2
        best = _best_turn(misfits) if ring else 0
        return Alignment(
            turns[best],
            self.means[:, turns[best].sources(channels)],
            (means + gains)[best] + centre,
            found[best if labels is None else 0] + centre,
            costs[best],
            float(misfits[best]),
        )

    def _common_gain(self, rows: Floats) -> float:
        """As of another amplifier setting: what both the quiet and the loud end have moved by.

        Without it, a louder rest would be taken for gestures.
        """
        strengths = self.means.mean(axis=1)
        ends = np.quantile(rows.mean(axis=1), [0.1, 0.95]) - [strengths.min(), strengths.max()]
        return float(np.median([*ends, 0]))


def _best_turn(misfits: Floats) -> int:
    """A wrong turn ruins a model that was good, so a fit within half a place of none must be clearly beaten.

    That fit must be a minimum of its own, and not the slope of one that is a place further on.
    """
    upright, near = misfits[: len(misfits) // 2], np.arange(_STEPS_PER_PLACE + 1) - _STEPS_PER_PLACE // 2
    stay, best = int(near[upright[near].argmin()]), int(misfits.argmin())
    is_minimum = upright[stay] <= min(upright[stay - 1], upright[stay + 1])
    return stay % len(upright) if is_minimum and upright[stay] < misfits[best] + _TURN_MARGIN else best


def evened(
    costs: Floats, among: NDArray[np.bool_], boosts: Floats, rounds: int, most_boost: float = np.inf
) -> Floats:
    """(..., rows, classes) probabilities, drawn toward equal sums for the classes `among` these.

    This is Sinkhorn's iteration with a soft constraint. `boosts`, (..., 1, classes), is updated in place.
    """
    likelihoods = np.exp(costs.min(axis=-1, keepdims=True) - costs)
    for _ in range(rounds):
        shares = likelihoods * np.exp(boosts)
        shares /= shares.sum(axis=-1, keepdims=True)
        counts = shares.sum(axis=-2, keepdims=True)[..., among] + 1e-3
        wanted = np.log(counts.mean(axis=-1, keepdims=True) / counts)
        eased = _EVENNESS / (_EVENNESS + 1) * (boosts[..., among] + wanted)
        boosts[..., among] = np.minimum(eased, most_boost)
    return np.asarray(shares)
