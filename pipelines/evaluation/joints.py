"""How well each joint follows, from the confusion of the classes."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from nervelane.pipelines.recipes.joints import directions


class JointScore(TypedDict):
    """Shares of the scored windows, of the raw prediction."""

    accuracy: float
    """Those in which its direction is right: up, down or still."""
    crosstalk: float | None
    """Those in which it moves, of those in which only other joints should."""


def joint_scores(
    joints: Mapping[str, Sequence[str]], classes: Sequence[str], confusion: NDArray[np.int64]
) -> dict[str, JointScore]:
    """`confusion` has a row for each true class."""
    ways, scores = np.array([directions(joints, name) for name in classes]), dict[str, JointScore]()
    for name, own in zip(joints, ways.T, strict=True):
        beside = confusion[(own == 0) & ways.any(axis=1)]
        scores[name] = {
            "accuracy": float(confusion[own[:, None] == own].sum() / confusion.sum()),
            "crosstalk": float(beside[:, own != 0].sum() / beside.sum()) if beside.any() else None,
        }
    return scores


def joint_summary(scores: Mapping[str, JointScore]) -> list[str]:
    """The same in words."""
    return [
        f"{name}: its direction is right in {own['accuracy']:.1%} of the windows."
        + (
            ""
            if own["crosstalk"] is None
            else f" Its crosstalk from the other joints is {own['crosstalk']:.1%}."
        )
        for name, own in scores.items()
    ]
