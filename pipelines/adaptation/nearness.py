"""Which class a gesture is nearest to, and what to try if it is too near."""

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.model import Blueprint

_TOO_NEAR = 0.1
_WEAK = 1.0
"""In log power: by how much a gesture should raise the channels over rest."""


class Neighbour(TypedDict):
    """The class that a gesture is most like."""

    gesture: str
    nearest: str
    mistaken_share: float
    """Of the two's held-out windows, those that were taken for the other."""
    is_too_near: bool
    advice: str
    """The same in words, with what to try."""


def neighbour_of(
    gesture: str, blueprint: Blueprint, confusion: NDArray[np.int64], levels: NDArray[np.float64] | None
) -> Neighbour:
    """By the mistakes in `confusion`, and without any, by the classes' `levels` in each channel."""
    own = blueprint.classes.index(gesture)
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    mistaken = (shares[own] + shares[:, own]) / 2
    apart = np.zeros(len(shares)) if levels is None else (levels - levels[own]).std(axis=1)
    other = next(int(number) for number in np.lexsort((apart, -mistaken)) if number != own)
    nearest, share = blueprint.classes[other], float(mistaken[other])
    advice = (
        f"{gesture} stands apart. It is nearest to {nearest}, and mixed up with it {share:.0%} of the time."
    )
    if is_too_near := share > _TOO_NEAR:
        advice = f"{gesture} is too near to {nearest}: the two are mixed up {share:.0%} of the time. "
        advice += _remedy(blueprint, own, other, levels)
    return Neighbour(
        gesture=gesture, nearest=nearest, mistaken_share=share, is_too_near=is_too_near, advice=advice
    )


def _remedy(blueprint: Blueprint, own: int, other: int, levels: NDArray[np.float64] | None) -> str:
    gesture, nearest, channels = blueprint.classes[own], blueprint.classes[other], blueprint.input.channels
    rest = None if blueprint.rest is None else blueprint.classes.index(blueprint.rest)
    is_weak = levels is not None and rest is not None and (levels[own] - levels[rest]).max() < _WEAK
    if other == rest or is_weak:
        return "Make it more firmly, or choose a movement of the wrist, whose muscles are nearer to the skin."
    remedy = f"Redo {gesture} with the wrist bent or turned, or with the fingers spread. Or drop {nearest}."
    if levels is None or len(channels) < 3:
        return remedy
    shapes = levels - levels.mean(axis=1, keepdims=True)
    shared = [channels[n] for n in np.argsort(-np.minimum(shapes[own], shapes[other]))[:2]]
    free = channels[np.delete(shapes, [] if rest is None else rest, axis=0).max(axis=0).argmin()]
    return f"Both work the muscles under {listed(shared)}, and those under {free} are used least. {remedy}"
