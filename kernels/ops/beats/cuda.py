import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_kernel = load_kernel(__file__, "beats")


def bind(
    space: Workspace,
    rate_hz: float,
    wave: Array,
    band: Array,
    state: tuple[Array, ...],
    features: Array,
    column: int,
    told: Array,
) -> Step:
    sizes = ints(len(state[0]) - 1, space.mask, space.hop, features.shape[1], column)
    arguments = (wave, band, *state, features, told, space.cursor, np.float64(rate_hz), *sizes)
    return lambda hops: _kernel((1,), (WARP,), (*arguments, np.int32(hops)))
