import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.bursts import ITERATIONS, MOST_CHANNELS, MOST_ROWS, NEGLIGIBLE, Timing

_SLICES = 16
_MOST_BLOCKS = 128
_SAMPLES_PER_BLOCK = 8
_find, _rebuild = (load_kernel(__file__, name) for name in ("find_bursts", "rebuild"))
assert (MOST_ROWS, MOST_CHANNELS) == (128, WARP * _SLICES), "bursts.cu has these sizes too"


def bind(space: Workspace, timing: Timing, arrays: tuple[Array, ...]) -> Step:
    source, weighted, target, tables, pairs, counts = arrays
    slots, directions, _, channels = pairs.shape
    finders = min(blocks(space.max_hops * space.hop, timing.step), _MOST_BLOCKS)
    windows = space.backend.zeros((finders, timing.rows, channels), np.float32)
    search = (*ints(timing.rows, timing.stride, ITERATIONS), np.float32(NEGLIGIBLE))

    def step(hops: int) -> None:
        samples = hops * space.hop
        sizes = ints(channels, space.mask, samples, timing.step, slots, directions)
        shared = (pairs, counts, space.cursor, *sizes)
        _find((finders,), (WARP, _SLICES), (weighted, tables, windows, *shared, *search))
        grid = (blocks(samples, _SAMPLES_PER_BLOCK),)
        _rebuild(grid, (WARP, _SAMPLES_PER_BLOCK), (source, target, *shared, *ints(timing.delay)))

    return step
