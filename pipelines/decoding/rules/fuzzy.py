"""Mamdani's fuzzy map from certainty and effort to speed: min for AND and implication, max, and the centroid.

| | Low effort | Medium | High |
|---|---|---|---|
| Sure | stop | medium | fast |
| Unsure | stop | slow | slow |
"""

import numpy as np
from numpy.typing import NDArray

_STOP, _SLOW, _MEDIUM, _FAST = 0.0, 0.25, 0.5, 1.0
_RULES = ((_STOP, _SLOW, _SLOW), (_STOP, _MEDIUM, _FAST))
_STEPS = 32


def _triangle(values: NDArray[np.float64], peak: float, half_width: float) -> NDArray[np.float64]:
    return np.maximum(1 - np.abs(values - peak) / half_width, 0)


def _surface() -> list[list[float]]:
    """The speed by certainty and effort. The outer sets reach past 0 and 1, so the centroid gets there."""
    grid, speeds = np.linspace(0, 1, _STEPS + 1), np.linspace(-0.25, 1.25, 121)
    union = np.zeros((len(grid), len(grid), len(speeds)))
    for sureness, row in enumerate(_RULES):
        for level, speed in enumerate(row):
            firing = np.minimum.outer(_triangle(grid, sureness, 1), _triangle(grid, level / 2, 0.5))
            union = np.maximum(union, np.minimum(firing[..., None], _triangle(speeds, speed, 0.25)))
    return list(np.round(union @ speeds / union.sum(axis=2), 12).tolist())


_SURFACE = _surface()


def fuzzy_speed(certainty: float, effort: float) -> float:
    """All three are from 0 to 1. It is read from a table, since a hop has no time for the integral."""
    row, column = min(int(certainty * _STEPS), _STEPS - 1), min(int(effort * _STEPS), _STEPS - 1)
    down, across = certainty * _STEPS - row, effort * _STEPS - column
    upper, lower = (
        line[column] + across * (line[column + 1] - line[column]) for line in _SURFACE[row : row + 2]
    )
    return upper + down * (lower - upper)
