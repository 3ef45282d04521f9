from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled


@compiled("void(f4[:, :, ::1], f8[::1], f4[:, ::1], i8)")
def _vote(scores: Array, shares: Array, probabilities: Array, hops: int) -> None:
    for window in range(hops):
        for target in range(scores.shape[2]):
            total = 0.0
            for member in range(len(shares)):
                total += shares[member] * scores[member, window, target]
            probabilities[window, target] = total


def bind(shares: Array, scores: Array, probabilities: Array) -> Step:
    return lambda hops: _vote(scores, shares, probabilities, hops)
