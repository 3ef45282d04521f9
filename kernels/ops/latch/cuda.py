from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace

_THREADS = 256
_kernel = load_kernel(__file__, "latch")


def bind(
    space: Workspace,
    rest: int,
    margins: Array,
    scores: Array,
    standing: Array,
    verdicts: Array,
    probabilities: Array,
) -> Step:
    sizes = ints(space.hop, space.window, margins.shape[1], scores.shape[1], rest)
    arguments = (margins, scores, standing, verdicts, probabilities, space.cursor, *sizes)
    return lambda hops: _kernel((1,), (WARP if hops == 1 else _THREADS,), (*arguments, *ints(hops)))
