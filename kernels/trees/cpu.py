import numpy as np

from nervelane.kernels.backend import Array, Step
from nervelane.kernels.cpu_backend import compiled


@compiled("void(f4[:, ::1], i4[::1], i4[:, ::1], f4[:, ::1], f4[:, ::1], i4[::1], f8[::1], i8)")
def _trees(
    features: Array,
    roots: Array,
    splits: Array,
    leaves: Array,
    scores: Array,
    links: Array,
    sums: Array,
    hops: int,
) -> None:
    as_floats = splits.view(np.float32)
    for window in range(hops):
        row = features[window]
        # All trees go down a level together, so that their cache misses overlap.
        links[:] = roots
        walking = len(roots)
        sums[:] = 0.0
        while walking:
            kept = 0
            for tree in range(walking):
                link = links[tree]
                if link >= 0:
                    goes_right = not row[splits[link, 0]] <= as_floats[link, 1]
                    links[kept] = splits[link, 2 + goes_right]
                    kept += 1
                else:
                    for target in range(len(sums)):
                        sums[target] += leaves[~link, target]
            walking = kept
        for target in range(len(sums)):
            scores[window, target] = sums[target] / len(roots)


def bind(roots: Array, splits: Array, leaves: Array, features: Array, scores: Array) -> Step:
    links, sums = np.zeros_like(roots), np.zeros(leaves.shape[1])
    return lambda hops: _trees(features, roots, splits, leaves, scores, links, sums, hops)
