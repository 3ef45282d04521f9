import math

import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled, inlined
from nervelane.kernels.backends.cpu_lanes import LANES, load, store
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.ops.trees import Transform
from nervelane.kernels.ops.trees.cpu_sifting import SPARE, sift

_SOFTMAX, _SIGMOID = int(Transform.SOFTMAX), int(Transform.SIGMOID)
_LEAST_SHARED_WALKS = 1 << 14


@inlined
def _walk(row: Array, roots: Array, splits: Array, thresholds: Array, links: Array, reached: Array) -> None:
    """Put each tree's last link in `reached`, the shallowest first. The tables are the same flat bytes."""
    walking = len(roots)
    for tree in range(walking):
        links[tree] = roots[tree]
    # All trees go down a level together, so that their cache misses overlap.
    while walking:
        walking = sift(links, walking, reached, len(roots) - walking)
        for tree in range(walking):
            # Unsigned indices spare Numba its test for counting from the end.
            split = 4 * np.uint32(links[np.uint64(tree)])
            tagged = np.uint32(splits[np.uint64(split)])
            value = row[np.uint32(tagged >> 1)]
            goes_right = tagged & 1 == 0 if math.isnan(value) else value > thresholds[np.uint64(split + 1)]
            links[np.uint64(tree)] = splits[np.uint64(split + 2 + goes_right)]


@compiled(
    "void(f4[:, ::1], f4[:, ::1], i4[:, ::1], f8[::1], i4[::1], i4[::1], f4[::1], f4[:, ::1], i4[::1], "
    "f8[::1], f8, i8, i8)"
)
def _trees(
    features: Array,
    scores: Array,
    work: Array,
    sums: Array,
    roots: Array,
    splits: Array,
    thresholds: Array,
    leaves: Array,
    starts: Array,
    first_sums: Array,
    divisor: float,
    transform: int,
    hops: int,
) -> None:
    outputs = len(sums)
    for window in range(hops):
        for column in range(len(starts) - 1):
            own = roots[starts[column] : starts[column + 1]]
            _walk(features[window], own, splits, thresholds, work[0], work[1])
            # Where leaves have one value, the lanes after it are those of outputs that are yet to come.
            for target in range(0, leaves.shape[1], LANES):
                added = load(first_sums, (column + target,))
                for tree in range(len(own)):
                    added += load(leaves, (~work[1, tree], target))
                store(sums, (column + target,), added)

        total = divisor
        if transform == _SOFTMAX:
            largest, total = sums[0], 0.0
            for margin in sums:
                largest = margin if margin > largest else largest
            for target in range(outputs):
                sums[target] = math.exp((sums[target] - largest) / divisor)
                total += sums[target]
        for target in range(outputs):
            score = sums[target] / total
            scores[window, target] = 1 / (1 + math.exp(-score)) if transform == _SIGMOID else score


def bind(tables: tuple[Array, ...], divisor: float, transform: int, features: Array, scores: Array) -> Step:
    roots, splits, leaves, starts, first_sums = tables
    if len(starts) == 1:
        starts = np.array([0, len(roots)], np.int32)
    flat = splits.reshape(-1)
    forest = (roots, flat, flat.view(np.float32), leaves, starts, first_sums, divisor, transform)

    def room() -> tuple[Array, Array]:
        return np.zeros((2, len(roots) + SPARE), np.int32), np.zeros_like(first_sums)

    def share(start: int, stop: int) -> None:
        _trees(features[start:], scores[start:], *room(), *forest, stop - start)

    def long_step(hops: int) -> None:
        spread(share, hops)

    if len(features) > 1 and len(features) * len(roots) >= _LEAST_SHARED_WALKS:
        return long_step
    arguments = (features, scores, *room(), *forest)
    return lambda hops: _trees(*arguments, hops)
