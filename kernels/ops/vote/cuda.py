from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel

_THREADS = 128
_kernel = load_kernel(__file__, "vote")


def bind(shares: Array, scores: Array, probabilities: Array) -> Step:
    members, windows, classes = scores.shape

    def step(hops: int) -> None:
        sizes = ints(members, windows * classes, hops * classes)
        _kernel((blocks(hops * classes, _THREADS),), (_THREADS,), (scores, shares, probabilities, *sizes))

    return step
