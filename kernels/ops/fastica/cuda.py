import functools
import math
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, captured, ints, load_kernel, processors
from nervelane.kernels.ops.fastica import CONTRASTS, Options

_LARGEST_HALF = 60_000.0
_LEAST_SINGULAR_VALUE = 1e-6
# A greater stretch would take the largest singular values down to where rounding errors swamp them.
_MOST_STRETCH = 1.69


_libraries = functools.cache(ThreadpoolController)


def host_threads() -> Any:
    """The host's matrices are small. With one core busy, BLAS's threads made `eigh` fifty times slower."""
    return _libraries().limit(limits=1, user_api="blas")


def rotate(
    white: Array, start: NDArray[np.float64], options: Options
) -> tuple[NDArray[np.float64], int, bool]:
    run = _Run(white, start, options)
    done, converged, iterations = _repeat(run.iterate, run.progress, options.max_iterations)[:3]
    rotation = run.rotation.get()[: len(start), : len(start)].astype(np.float64)
    return _orthonormal(rotation), int(iterations), bool(done and converged)


class _Run:
    """The buffers of one fit, and the launches of one iteration."""

    def __init__(self, white: Array, start: NDArray[np.float64], options: Options) -> None:
        samples, rank = white.shape
        span = min(blocks(rank, WARP) * WARP, 128)
        padded = blocks(rank, span) * span
        tile = 64 if padded <= 256 else 16
        self._kernel = functools.partial(
            load_kernel, __file__, RANK=padded, TILE=tile, CONTRAST=CONTRASTS.index(options.contrast)
        )
        self._rank, self._samples, self._options = rank, samples, options
        self._symmetric = options.algorithm == "symmetric"
        parts = min(blocks(samples, tile), blocks(processors() * (128 // span), (padded // span) ** 2))
        self._pass = (parts, padded // span, padded // span), (2 * span,)
        self._sweep_block = (WARP, 16 if padded <= 512 else 8)
        # No source can exceed the root of the number of samples.
        self._shrink = np.float32(min(1, _LARGEST_HALF / samples**1.5) if options.contrast == "cube" else 1)

        self._white = cupy.zeros((blocks(samples, tile) * tile, padded), np.float16)
        self._white[:samples, :rank] = white
        self._products = cupy.empty((padded, parts, padded), np.float32)
        self._slopes = cupy.empty((padded, parts), np.float32)
        self._changes = cupy.empty(padded, np.float32)
        self._spare = cupy.zeros((padded, padded), np.float32)
        first = np.pad(start, (0, padded - rank)).astype(np.float32)
        self.rotation, self._update = cupy.asarray(first), cupy.asarray(first)
        self._squares = cupy.asarray(np.sum(first**2, axis=1))
        self.progress = cupy.asarray(np.array([0, 1, 0, -self._symmetric, 0], np.int32))
        if self._symmetric:
            self._decorrelate()

    def iterate(self) -> None:
        sums, progress = (self._products, self._slopes), self.progress
        self._kernel("expect")(
            *self._pass, (self._white, self.rotation, *sums, progress, *ints(self._samples), self._shrink)
        )
        sizes = ints(self._slopes.shape[1], self._samples)
        self._kernel("gather")(
            (self._rank if self._symmetric else 1,),
            self._sweep_block,
            (*sums, self.rotation, self._update, self._squares, progress, *sizes, self._shrink),
        )
        limits = (*ints(self._rank, self._options.max_iterations), np.float32(self._options.tolerance))
        if self._symmetric:
            self._decorrelate()
            self._kernel("conclude")((1,), (WARP,), (self._changes, progress, *limits))
        else:
            self._kernel("deflate")((1,), self._sweep_block, (self._update, self.rotation, progress, *limits))

    def _decorrelate(self) -> None:
        """Make the rotation the orthogonal matrix that is nearest to the update."""
        straighten, stretches = self._kernel("straighten"), _stretches()
        source, target = self._update, self._spare
        for step, stretch in enumerate(stretches, 1):
            squares = self._squares if step == 1 else None
            target, changes = (self.rotation, self._changes) if step == len(stretches) else (target, None)
            straighten(
                (self._rank,), self._sweep_block, (source, target, squares, changes, self.progress, stretch)
            )
            source, target = target, source


@functools.cache
def _stretches() -> list[np.float32]:
    """The factor before each Newton-Schulz step that lifts the least singular value the most.

    Each one makes the two ends of the values' range land on the same point, so the least grows 2.5 times in a
    step where a plain step gives 1.5.
    """
    least, stretches = _LEAST_SINGULAR_VALUE, []
    while least < 1 - 1e-5:
        stretch = min(math.sqrt(3 / (1 + least + least**2)), _MOST_STRETCH)
        least = min(stretch * value * (3 - (stretch * value) ** 2) / 2 for value in (least, 1))
        stretches.append(np.float32(stretch))
    return stretches


def _repeat(iterate: Callable[[], None], progress: Array, limit: int) -> NDArray[np.int32]:
    """Replay one iteration as a graph until it is done. The host looks after 4, and then ever more rarely."""
    graph, launched = captured(iterate), 1
    while True:
        batch = min(max(launched // 2, 3), 32, limit - launched if launched < limit else limit)
        for _ in range(batch):
            graph.launch(cupy.cuda.get_current_stream())
        launched += batch
        if (state := np.asarray(progress.get()))[0]:
            return state


def _orthonormal(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Remove what float32 has left, so that mixing undoes unmixing."""
    excess = rows @ rows.T - np.eye(len(rows))
    if np.abs(excess).max() < 1e-4:
        return rows - excess @ rows / 2
    left, _, right = np.linalg.svd(rows)  # The last update was singular.
    return np.asarray(left @ right)
