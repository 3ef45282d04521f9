import cupy
import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.emg_features import Tables

_THREADS = 128
_SHARED_BYTES = 47 << 10
_MOST_SPILL_BYTES = 64 << 20

_kernel = load_kernel(__file__, "emg_features")
_phasor = load_kernel(__file__, "phasor")


def bind(space: Workspace, tables: Tables, room: int, source: Array, values: Array) -> Step:
    channels, jobs = source.shape[1], len(tables.jobs)
    work = space.window + 2 * room
    spills = 8 * work > _SHARED_BYTES
    most_blocks = space.max_hops * channels * jobs
    if spills:
        most_blocks = min(most_blocks, blocks(_MOST_SPILL_BYTES, 8 * work))
    spill = cupy.empty(most_blocks * work if spills else 1, np.float64)
    geometry = ints(channels, space.mask, space.hop, space.window, values.shape[1])
    sizes = ints(jobs, tables.fourier.shape[1], len(tables.bands), room, spills)
    arguments = (source, values, *tables, spill, space.cursor, *geometry, *sizes)

    def step(hops: int) -> None:
        grid = (min(hops * channels * jobs, most_blocks),)
        _kernel(grid, (_THREADS,), (*arguments, *ints(hops)), shared_mem=0 if spills else 8 * work)

    return step


def bind_phasor(pairs: Array, channels: int, size: int, difference: int, target: int, values: Array) -> Step:
    count = pairs.shape[1]
    arguments = (values, pairs, *ints(count, channels, values.shape[1], size, difference, target))
    return lambda hops: _phasor((hops, blocks(count, _THREADS)), (_THREADS,), arguments)
