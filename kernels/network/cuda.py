from collections.abc import Callable

from nervelane.kernels.backend import Array
from nervelane.kernels.cuda_backend import WARP, blocks, ints, load_kernel
from nervelane.kernels.linear import cuda as linear
from nervelane.kernels.network import Readout

_WARPS = 8
_activate, _read_out = (load_kernel(__file__, name) for name in ("activate", "read_out"))


def bind_units(
    centre: Array, scales: Array, units: Array, offsets: Array, activation: int, hidden: Array
) -> Callable[[Array, int], None]:
    arguments = (centre, scales, units, offsets, hidden, *ints(*units.shape, activation))
    return lambda rows, count: _activate(
        (blocks(len(units), _WARPS), count), (WARP, _WARPS), (rows, *arguments)
    )


def bind_readout(weights: Array, bias: Array, softmax: bool) -> Readout:
    if softmax:
        return lambda hidden, outputs, count: linear.bind(weights, bias, hidden, outputs)(count)
    sizes, spans = ints(*weights.shape), blocks(len(bias), _WARPS)
    return lambda hidden, outputs, count: _read_out(
        (spans, count), (WARP, _WARPS), (hidden, weights, bias, outputs, *sizes)
    )
