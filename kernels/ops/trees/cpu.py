import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.ops.trees import Transform

_SOFTMAX, _SIGMOID = int(Transform.SOFTMAX), int(Transform.SIGMOID)
_LEAST_SHARED_WALKS = 1 << 14


@compiled("void(f4[::1], i4[::1], i4[:, ::1], f4[:, ::1], f8[::1], i4[::1])")
def _add_leaves(row: Array, roots: Array, splits: Array, leaves: Array, sums: Array, links: Array) -> None:
    as_floats = splits.view(np.float32)
    # All trees go down a level together, so that their cache misses overlap.
    walking = len(roots)
    for tree in range(walking):
        links[tree] = roots[tree]
    while walking:
        kept = 0
        for tree in range(walking):
            # Unsigned indices spare Numba its test for counting from the end.
            link = links[np.uint64(tree)]
            if link >= 0:
                split = np.uint32(link)
                tagged = np.uint32(splits[split, 0])
                value = row[np.uint32(tagged >> 1)]
                goes_right = tagged & 1 == 0 if np.isnan(value) else value > as_floats[split, 1]
                links[np.uint64(kept)] = splits[split, np.uint64(2 + goes_right)]
                kept += 1
            else:
                for target in range(len(sums)):
                    sums[target] += leaves[np.uint32(~link), target]
        walking = kept


@compiled(
    "void(f4[:, ::1], i4[::1], i4[:, ::1], f4[:, ::1], i4[::1], f8[::1], f8, i8, "
    "f4[:, ::1], i4[::1], f8[::1], i8)"
)
def _trees(
    features: Array,
    roots: Array,
    splits: Array,
    leaves: Array,
    starts: Array,
    first_sums: Array,
    divisor: float,
    transform: int,
    scores: Array,
    links: Array,
    sums: Array,
    hops: int,
) -> None:
    outputs = len(sums)
    for window in range(hops):
        row = features[window]
        for target in range(outputs):
            sums[target] = first_sums[target]
        if len(starts) == 1:
            _add_leaves(row, roots, splits, leaves, sums, links)
        for target in range(len(starts) - 1):
            own = roots[starts[target] : starts[target + 1]]
            _add_leaves(row, own, splits, leaves, sums[target : target + 1], links)

        total = divisor
        if transform == _SOFTMAX:
            largest = sums.max()
            for target in range(outputs):
                sums[target] = np.exp((sums[target] - largest) / divisor)
            total = sums.sum()
        for target in range(outputs):
            score = sums[target] / total
            scores[window, target] = 1 / (1 + np.exp(-score)) if transform == _SIGMOID else score


def bind(tables: tuple[Array, ...], divisor: float, transform: int, features: Array, scores: Array) -> Step:
    roots, *_, first_sums = tables
    work = np.zeros_like(roots), np.zeros_like(first_sums)
    arguments = (features, *tables, divisor, transform, scores, *work)

    def share(start: int, stop: int) -> None:
        own = (features[start:], *tables, divisor, transform, scores[start:], *map(np.zeros_like, work))
        _trees(*own, stop - start)

    def long_step(hops: int) -> None:
        spread(share, hops, 1)

    if len(features) > 1 and len(features) * len(roots) >= _LEAST_SHARED_WALKS:
        return long_step
    return lambda hops: _trees(*arguments, hops)
