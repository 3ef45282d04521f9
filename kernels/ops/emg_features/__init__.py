"""The named features of the EMG literature.

Features that share their work form a family. A job runs one family on each window and channel, and writes
all of that family's values. The wanted ones are then gathered into the feature row.
"""

from typing import NamedTuple

import numpy as np

from nervelane.kernels.backends import Array, Step, in_order, twin
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import gather
from nervelane.kernels.ops.emg_features.plan import Plan, band_bins, padded_length

FLOOR = 1e-10
"""Added before a logarithm, to keep a flat channel finite."""
TINY = 1e-20
"""Added before a division, for the same reason."""
SPACING = 2.0**-52
"""Added to a sample's square in TDPSD's second signal."""

# The low-pass filter of Daubechies' least asymmetric wavelet with 8 vanishing moments.
_SYM8 = (
    *(-0.0033824159510061256, -0.0005421323317911481, 0.03169508781149298, 0.007607487324917605),
    *(-0.1432942383508097, -0.061273359067658524, 0.4813596512583722, 0.7771857517005235),
    *(0.3644418948353314, -0.05194583810770904, -0.027219029917056003, 0.049137179673607506),
    *(0.003808752013890615, -0.01495225833704823, -0.0003029205147213668, 0.0018899503327594609),
)
TAPS = len(_SYM8)


class Tables(NamedTuple):
    """What the kernels look up, in the back end's memory."""

    jobs: Array
    """(jobs, 5) float64: the family, its first slot, and its order and two numbers."""
    fourier: Array
    """(3, padded length) float64: the cosine and sine of one turn, and each index with its bits reversed."""
    bands: Array
    """(bands, 2) int32: the first bin and the one after the last."""
    wavelet: Array
    """(2, TAPS) float64: the low-pass and the high-pass."""


def bind(space: Workspace, plan: Plan, source: Array, features: Array, column: int) -> Step:
    """Write the values that `plan.names` lists to `features[window, column:]`."""
    backend, length = space.backend, padded_length(space.window)
    module = twin(backend, __name__)
    angle = 2 * np.pi * np.arange(length) / length
    reversed_bits = np.arange(length).reshape([2] * (length.bit_length() - 1)).T.ravel()
    tables = Tables(
        backend.upload(np.array([(job.family, slot, *job[1:]) for job, slot in plan.jobs.items()], float)),
        backend.upload(np.stack([np.cos(angle), np.sin(angle), reversed_bits])),
        backend.upload(np.array(band_bins(plan.rate_hz, space.window), np.int32).reshape(-1, 2)),
        backend.upload(np.array([_SYM8, np.flip(_SYM8) * np.resize([-1, 1], TAPS)])),
    )
    values = space.rows(plan.values)
    # A work array holds a Fourier transform, or two halves of a wavelet transform with their margins.
    room = max(length, space.window + 2 * TAPS)
    steps = [module.bind(space, tables, room, source, values)]
    if plan.phasors:
        pairs = backend.upload(np.array(np.triu_indices(plan.channels, 1), np.int32))
        steps += [module.bind_phasor(pairs, plan.channels, *places, values) for places in plan.phasors]
    return in_order([*steps, gather.bind(backend, plan.columns(), values, features, column)])
