from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel

_kernel = load_kernel(__file__, "contrast")


def bind(kinds: Array, channels: int, rows: Array, features: Array, column: int) -> Step:
    arguments = (kinds, rows, features, *ints(channels, rows.shape[1], features.shape[1], column))
    return lambda hops: _kernel((hops, len(kinds)), (WARP,), arguments)
