from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_THREADS, _TILE = 128, 4
_separate, _fire = (load_kernel(__file__, name) for name in ("separate", "fire"))


def bind(
    space: Workspace,
    filters: Array,
    taper: Array,
    reach: int,
    signal: Array,
    sources: Array,
    ages: Array,
    features: Array,
    column: int,
) -> Step:
    (units, width), cursor = filters.shape, space.cursor
    sizes = ints(space.mask, space.hop, reach, len(taper), ages.shape[2], features.shape[1], column)

    def step(hops: int) -> None:
        samples = hops * space.hop
        shape = ints(signal.shape[1], space.mask, width, samples)
        _separate((blocks(samples, _TILE), units), (_THREADS,), (signal, filters, sources, cursor, *shape))
        _fire((hops, units), (_THREADS,), (sources, taper, ages, features, cursor, *sizes))

    return step
