import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.ops.network import Readout


@compiled("void(f4[:, ::1], i4[::1], f8[:, ::1], f8[::1], f8[::1], f4[:, ::1], f8[::1], b1, i8)")
def _decide(
    hidden: Array,
    ends: Array,
    coefficients: Array,
    bias: Array,
    slopes: Array,
    results: Array,
    against: Array,
    coupled: bool,
    count: int,
) -> None:
    for window in range(count):
        against.fill(1)
        pair, total = 0, 0.0
        for one in range(len(ends)):
            for other in range(one + 1, len(ends)):
                margin = bias[pair]
                for vector in range(ends[one - 1] if one else 0, ends[one]):
                    margin += coefficients[other - 1, vector] * hidden[window, vector]
                for vector in range(ends[other - 1], ends[other]):
                    margin += coefficients[one, vector] * hidden[window, vector]
                if not coupled:
                    results[window, pair] = margin
                odds = np.exp(min(max(slopes[pair] * margin, -80.0), 80.0)) + (margin - margin)
                against[one] += 1 / odds
                against[other] += odds
                pair += 1
            total += 1 / against[one]
        for one in range(len(ends) if coupled else 0):
            results[window, one] = 1 / against[one] / total


def bind_readout(ends: Array, coefficients: Array, bias: Array, slopes: Array, coupled: bool) -> Readout:
    tables, against = (ends, coefficients, bias, slopes), np.zeros(len(ends))
    return lambda hidden, results: lambda count: _decide(hidden, *tables, results, against, coupled, count)
