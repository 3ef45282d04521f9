from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel
from nervelane.kernels.ops.network import Readout

_kernel = load_kernel(__file__, "decide")


def bind_readout(ends: Array, coefficients: Array, bias: Array, slopes: Array, coupled: bool) -> Readout:
    classes = len(ends)
    arguments = (ends, coefficients, bias, slopes, *ints(classes, coefficients.shape[1], coupled))
    return lambda hidden, results: (
        lambda count: _kernel(
            (count,), (WARP, min(classes, 16)), (hidden, results, *arguments), shared_mem=8 * classes
        )
    )
