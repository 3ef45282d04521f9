import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_kernel = load_kernel(__file__, "cca")


def bind(space: Workspace, arrays: tuple[Array, ...], share: float, *place: int) -> Step:
    source, _, waves, features = arrays
    channels, (stimuli, _, count) = source.shape[1], waves.shape
    sizes = ints(channels, count, space.mask, space.hop, space.window, features.shape[1], *place)
    arguments = (*arrays, space.cursor, np.float64(share), *sizes)
    return lambda hops: _kernel(
        (hops, stimuli), (256,), arguments, shared_mem=8 * (channels + count) * channels
    )
