import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.ops.rough_entropy import MOST_VALUES

_LOGS = np.arange(1024) * np.log2(np.maximum(np.arange(1024), 1))


@compiled("f8[::1](u1[:, ::1], i8[::1], i8[::1], f8[::1])", allocates=True)
def _sums(values: Array, order: Array, edges: Array, logs: Array) -> Array:
    attributes = values.shape[1]
    sums, counts = np.zeros(attributes), np.zeros((attributes, MOST_VALUES), np.uint32)
    for segment in range(len(edges) - 1):
        if edges[segment + 1] - edges[segment] == 1:
            continue
        for index in range(edges[segment], edges[segment + 1]):
            row = values[order[index]]
            for attribute in range(attributes):
                counts[attribute, row[attribute]] += 1
        for attribute in range(attributes):
            total = 0.0
            for value in range(MOST_VALUES):
                count, counts[attribute, value] = counts[attribute, value], 0
                total += logs[count] if count < len(logs) else count * np.log2(np.float64(count))
            sums[attribute] += total
    return sums


def refined(values: Array, order: Array, firsts: Array) -> NDArray[np.float64]:
    def summed(edges: NDArray[np.int64]) -> NDArray[np.float64]:
        def of_segments_from(start: int, stop: int) -> Array:
            first, last = np.searchsorted(edges, [start, stop])
            return _sums(values, order, edges[first : last + 1], _LOGS)

        return np.asarray(np.sum(spread(of_segments_from, len(order)), axis=0))

    return np.array([summed(np.append(np.flatnonzero(flags), len(order))) for flags in firsts])
