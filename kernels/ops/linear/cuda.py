from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel

_MOST_WARPS = 16
_kernel = load_kernel(__file__, "linear")


def bind(weights: Array, bias: Array, softmax: bool, features: Array, scores: Array) -> Step:
    classes, width = weights.shape
    arguments = (features, weights, bias, scores, *ints(width, classes, softmax))
    return lambda hops: _kernel((hops,), (WARP, min(classes, _MOST_WARPS)), arguments, shared_mem=8 * classes)
