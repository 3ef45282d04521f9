import math
from collections.abc import Iterator, Sequence

import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.ops.kmeans import Clusters

_TILE = 128
_SLAB = 8
_THREADS = 256
_ORIGIN_ROWS = 1024
_lay_out, _assign, _move = (load_kernel(__file__, name) for name in ("lay_out", "assign", "move"))


def runs(
    rows: NDArray[np.float32], starts: Sequence[NDArray[np.float32]], max_iterations: int, tolerance: float
) -> Iterator[Clusters]:
    points = _Points(rows)
    for start in starts:
        yield _Run(points, start).converge(max_iterations, tolerance)


class _Points:
    def __init__(self, rows: NDArray[np.float32]) -> None:
        self.count, self.width = rows.shape
        # Any point amid the rows will do to keep |c|² - 2 x·c from cancelling.
        self.origin = (
            rows[:: blocks(self.count, _ORIGIN_ROWS)].mean(axis=0, dtype=np.float64).astype(np.float32)
        )
        padded = (blocks(self.width, _SLAB) * _SLAB, blocks(self.count, _TILE) * _TILE)
        self.values, self.norms = cupy.zeros(padded, np.float32), cupy.empty(self.count, np.float32)
        uploaded = cupy.empty(rows.shape, np.float32)
        uploaded.set(np.ascontiguousarray(rows, np.float32))
        arrays = (uploaded, cupy.asarray(self.origin), self.values, self.norms)
        _lay_out((blocks(self.count, _THREADS),), (_THREADS,), (*arrays, *ints(*rows.shape, padded[1])))
        largest_sum = self.count * math.sqrt(float(self.norms.max()))
        self.unit = np.float64(2.0 ** (61 - math.frexp(largest_sum)[1]))
        self.squares = float(self.norms.astype(np.float64).sum())


class _Run:
    def __init__(self, points: _Points, start: NDArray[np.float32]) -> None:
        self._points, self._clusters = points, len(start)
        self._padded = blocks(self._clusters, _TILE) * _TILE
        self._centres = cupy.asarray(np.ascontiguousarray(start - points.origin, np.float32))
        self._before = self._centres.copy()
        self._scaled = cupy.zeros((len(points.values), self._padded), np.float32)
        self._centre_norms = cupy.asarray(np.full(self._padded, np.inf, np.float32))
        self._labels = cupy.full(points.count, -1, np.int32)
        self._least = cupy.empty(points.count, np.float32)
        self._sums = cupy.zeros((self._clusters, points.width + 1), np.int64)
        self._report = cupy.empty((2, self._clusters), np.float64)

    def converge(self, max_iterations: int, tolerance: float) -> Clusters:
        points, iterations, enough = self._points, 0, 0.0
        self._move()
        while iterations < max_iterations:
            iterations += 1
            self._assign()
            if iterations == 1:
                mean = self._sums.get()[:, :-1].sum(axis=0) / points.unit / points.count
                enough = tolerance * max(points.squares / points.count - mean @ mean, 0.0) / points.width
            self._before, self._centres = self._centres, self._before
            moves, members = self._move()
            if not members.all():
                self._refill(np.flatnonzero(members == 0).tolist())
                moves, _ = self._move()
            if moves.sum() <= enough:
                break
        self._assign()
        inertia = float(cupy.maximum(self._least + points.norms, 0).astype(np.float64).sum())
        return Clusters(self._centres.get() + points.origin, self._labels.get(), inertia, iterations)

    def _assign(self) -> None:
        points = self._points
        padded_rows = points.values.shape[1]
        arrays = (points.values, self._scaled, self._centre_norms, self._labels, self._least, self._sums)
        sizes = ints(points.count, points.width, padded_rows, self._padded)
        _assign((padded_rows // _TILE,), (_THREADS,), (*arrays, *sizes, points.unit))

    def _move(self) -> NDArray[np.float64]:
        arrays = (self._sums, self._before, self._centres, self._scaled, self._centre_norms, self._report)
        _move(
            (self._clusters,), (WARP,), (*arrays, *ints(self._points.width, self._padded), self._points.unit)
        )
        return np.asarray(self._report.get())

    def _refill(self, empty: list[int]) -> None:
        """Each empty cluster takes one of the rows that are farthest from their centres."""
        points = self._points
        farthest = (self._least + points.norms).argsort()[-len(empty) :].get()[::-1].tolist()
        for cluster, row in zip(empty, farthest, strict=False):
            values, old = points.values[: points.width, row].get(), int(self._labels[row])
            if np.array_equal(values, self._before[old].get()):
                break  # There are fewer distinct rows than clusters.
            amounts = cupy.asarray(np.append(np.rint(values * points.unit).astype(np.int64), 1))
            self._sums[old] -= amounts
            self._sums[cluster] += amounts
            self._labels[row] = cluster
