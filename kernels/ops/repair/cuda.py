from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_SAMPLES_PER_BLOCK = 8
_kernel = load_kernel(__file__, "repair")


def bind(space: Workspace, plan: Array, weights: Array, filling: Array, source: Array, target: Array) -> Step:
    def step(hops: int) -> None:
        samples = hops * space.hop
        sizes = ints(source.shape[1], space.mask, samples, *filling.shape)
        arguments = (source, target, plan, weights, filling, space.cursor, *sizes)
        _kernel((blocks(samples, _SAMPLES_PER_BLOCK),), (WARP, _SAMPLES_PER_BLOCK), arguments)

    return step
