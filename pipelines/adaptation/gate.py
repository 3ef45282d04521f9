"""Carries what a rest gate knows of everyday activity over to the gate of a recalibrated model."""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.likeness import KINDS
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages import signatures
from nervelane.pipelines.stages.rest_gate import RestGate


def with_old_background(
    new: Learned, old: Learned, sources: NDArray[np.int64], gains: NDArray[np.float64], rest: int | None
) -> Learned:
    """Channel c hears now what channel `sources[c]` heard, with `gains[c]` more log power."""
    if not len(old["others"]):
        return new
    own, partners = (
        np.abs(sources[side][:, None] - old["pairs"][:, 0]).argmin(axis=1) for side in new["pairs"].T
    )
    # On a band that is reversed, the old pair of two channels begins with the partner.
    pairs = np.where(old["pairs"][partners, 1] == old["pairs"][own, 0], partners, own)
    rows = old["others"].astype(np.float64)
    _, crossed, lagged = np.split(rows[:, 1:], KINDS, axis=1)
    powers = signatures.powers_of(rows)[:, own] + gains[new["pairs"][:, 0]]
    moved = signatures.joined(powers, crossed[:, pairs], lagged[:, own])
    return RestGate().with_background(new, moved, float(old["background_s"][0]), rest)
