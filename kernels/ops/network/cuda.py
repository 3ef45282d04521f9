from collections.abc import Callable

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel

_WARPS = 8
_activate = load_kernel(__file__, "activate")


def bind_units(
    centre: Array, scales: Array, units: Array, offsets: Array, activation: int, hidden: Array
) -> Callable[[Array, int], None]:
    arguments = (centre, scales, units, offsets, hidden, *ints(*units.shape, activation))
    return lambda rows, count: _activate(
        (blocks(len(units), _WARPS), count), (WARP, _WARPS), (rows, *arguments)
    )
