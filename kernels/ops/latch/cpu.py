import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace

_JUST_UNDER = np.float32(1 - 2**-23)


@compiled("void(f4[:, ::1], f4[:, ::1], i4[::1], f4[:, ::1], i8[::1], i8, i8, i8, i8)")
def _latch(
    margins: Array,
    scores: Array,
    standing: Array,
    probabilities: Array,
    cursor: Array,
    hop: int,
    window: int,
    rest: int,
    hops: int,
) -> None:
    if cursor[0] == 0:
        standing[0] = rest
    for index in range(hops):
        winner, best = rest, 0.0
        for target in range(scores.shape[1]):
            if scores[index, target] > best:
                winner, best = target, scores[index, target]
        passes = cursor[0] + (index + 1) * hop >= window
        for margin in margins[index]:
            passes &= margin >= 0
        standing[0] = winner if passes or winner == standing[0] else rest
        for target in range(scores.shape[1]):
            score = scores[index, target]
            if standing[0] != winner:
                score = scores[index, rest if target == winner else winner if target == rest else target]
                if target != rest and score == best:  # Rest must win a tie.
                    score *= _JUST_UNDER
            probabilities[index, target] = score


def bind(
    space: Workspace,
    rest: int,
    margins: Array,
    scores: Array,
    standing: Array,
    verdicts: Array,
    probabilities: Array,
) -> Step:
    arguments = (margins, scores, standing, probabilities, space.cursor, space.hop, space.window, rest)
    return lambda hops: _latch(*arguments, hops)
