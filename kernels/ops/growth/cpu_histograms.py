"""Boosting's trees on the CPU. scikit-learn's have no least leaf weight or gain, and no public form."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.ops.growth import Grown, Growth, Targets, joined
from nervelane.kernels.ops.growth.bins import BINS, find_fences, sample_of
from nervelane.kernels.ops.trees import Trees, round_down


@compiled("Tuple((f8, i8, i8, i8))(u1[:, ::1], i8[::1], f8[::1], f8[::1], f8, f8, i8)", allocates=True)
def _best_cut(
    bins: Array,
    rows: Array,
    weights: Array,
    sums: Array,
    penalty: float,
    least_weight: float,
    least_rows: int,
) -> tuple[float, int, int, int]:
    """The gain, the feature, and the occupied bins on either side. `weights` and `sums` follow `rows`."""
    weight = total = 0.0
    for index in range(len(rows)):
        weight += weights[index]
        total += sums[index]
    best = (-np.inf, 0, 0, 0)
    histogram = np.empty((BINS, 3))
    for feature in range(len(bins)):
        histogram.fill(0.0)
        for index in range(len(rows)):
            slot = bins[feature, rows[index]]
            histogram[slot, 0] += 1
            histogram[slot, 1] += weights[index]
            histogram[slot, 2] += sums[index]
        count, left_weight, left, previous = 0.0, 0.0, 0.0, 0
        for slot in range(BINS):
            if histogram[slot, 0] == 0:
                continue
            lighter = min(left_weight, weight - left_weight)
            if min(count, len(rows) - count) >= least_rows and lighter >= least_weight and lighter > 0:
                score = left**2 / (left_weight + penalty) + (total - left) ** 2 / (
                    weight - left_weight + penalty
                )
                if score > best[0]:
                    best = (score, feature, previous, slot)
            count += histogram[slot, 0]
            left_weight += histogram[slot, 1]
            left += histogram[slot, 2]
            previous = slot
    return best[0] - total**2 / (weight + penalty), best[1], best[2], best[3]


class HistogramGrower:
    """See `Grower`. Each tree has its own values, of one output."""

    def __init__(self, rows: Array, growth: Growth) -> None:
        self._growth = growth
        ordered = np.ascontiguousarray(np.sort(rows[sample_of(len(rows))].T, axis=1))
        self._fences = find_fences(ordered, np.arange(max(rows.shape[1], BINS) + 1))
        self._bins = np.empty(rows.shape[::-1], np.uint8)
        for feature, fences in enumerate(self._fences):
            self._bins[feature] = np.searchsorted(fences[1:-1], rows[:, feature])

    def grow(self, targets: Targets, weights: Array) -> Grown:
        assert targets.values is not None
        precise = weights.astype(np.float64)
        return joined(list(_threads().map(self._tree, precise, precise * targets.values[:, :, 0])))

    def _tree(self, weights: Array, sums: Array) -> Grown:
        growth = self._growth
        limits = (float(growth.penalty), float(growth.min_leaf_weight), growth.min_leaf_rows)
        features: list[int] = []
        leaves: list[list[float]] = []
        links, thresholds, gains = [], [], []
        nodes = [(np.flatnonzero(weights), 0)]
        for rows, depth in nodes:  # Level by level, so the links after the first are the children in order.
            gain, feature, left, right = -np.inf, 0, 0, 0
            if depth != growth.max_depth:
                gain, feature, left, right = _best_cut(self._bins, rows, weights[rows], sums[rows], *limits)
            if gain > growth.min_gain:
                links.append(len(features))
                features.append(feature)
                thresholds.append(self._fences[feature, [left + 1, right]].mean(dtype=np.float64))
                gains.append(gain)
                goes_left = self._bins[feature, rows] <= left
                nodes += [(rows[goes_left], depth + 1), (rows[~goes_left], depth + 1)]
            else:
                links.append(~len(leaves))
                leaves.append([sums[rows].sum() / (weights[rows].sum() + growth.penalty)])
        linked = np.array(links, np.int32)
        trees = Trees(
            linked[:1],
            np.array(features, np.int32),
            round_down(np.array(thresholds, np.float64)),
            linked[1:].reshape(-1, 2),
            np.array(leaves, np.float32),
        )
        return Grown(trees, np.array(gains, np.float32))


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "boosting")
