"""A feeder for large live hops, whose GPU reads samples where they lie, if that is in pinned memory."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from cupy.cuda import runtime
from numpy.typing import DTypeLike, NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import intake
from nervelane.kernels.ops.intake.feeder import Feeder, as_floats

_ROWS, _MOST_THREADS = 8, 1024
"""Each block reads the order across the bus, and those reads queue, so the blocks are few."""
_FORMATS = {np.dtype(name): code for code, name in enumerate(("f4", "f8", "i1", "i2", "i4", "i8"))}
_CURSOR, _ADMITTED, _ADDRESS, _ROW_BYTES, _FORMAT, _FOUND_INVALID = range(6)
_kernel = load_kernel(__file__, "in_place.in_place")


class InPlaceFeeder(Feeder):
    """The rows that complete a hop skip the host's pass. Any before them take it, while the hop is awaited.

    So does the first hop of a signal, which sets the offsets, and any hop after one with an invalid value.
    """

    def __init__(
        self, space: Workspace, channels: int, build: Callable[[Array], Step], **options: bool
    ) -> None:
        self._unnoted: tuple[NDArray[Any], int] | None = None
        """The rows that the GPU is reading, and the first one's sample."""
        self._last_good_before = np.zeros(channels)
        super().__init__(space, channels, build, **options)
        self._wait_for_gpu, self.wait = self.wait, self._wait_and_note

    def _bind_intake(self, pinned_ring: Array, signal: Array) -> Step:
        space, channels = self._space, signal.shape[1]
        order, pinned_order = space.backend.shared((6,), np.int64)
        self._cursor = self._order = order.data
        self._order[_ADMITTED] = space.hop
        self._gpu_terms, pinned_terms = space.backend.shared((3, channels), np.float64)
        terms = space.backend.zeros((3, channels), np.float64)
        buffers = (pinned_ring, pinned_order, pinned_terms, signal, terms, space.cursor)
        arguments = (*buffers, *ints(channels, space.mask, space.hop))
        threads = min(blocks(channels, WARP) * WARP, _MOST_THREADS)
        grid = (blocks(channels, threads), blocks(space.hop, _ROWS))
        return lambda _: _kernel(grid, (threads,), arguments)

    def buffer(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        return self._space.backend.shared(shape, dtype)[0]

    def admissible(self, samples: NDArray[Any]) -> NDArray[Any]:
        flags = samples.flags
        return (
            samples
            if samples.dtype in _FORMATS and flags.c_contiguous and flags.aligned
            else as_floats(samples)
        )

    def restart(self) -> None:
        super().restart()
        self._has_terms = False

    def route(self, columns: NDArray[np.int64], scales: NDArray[np.float64]) -> None:
        super().route(columns, scales)
        self._has_terms = False

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        super().restore(snapshot)
        self._has_terms = False

    def feed(self, samples: NDArray[Any], start: int, stop: int) -> tuple[int, int]:
        missing, order = self._hop - self.pending, self._order
        rows = samples[start : min(stop, start + missing)]
        is_usual = len(rows) == missing and self._has_terms and self.invalid_until <= self.done - self._hop
        if not (is_usual and (address := _on_gpu(rows))):
            return start + len(rows), self._feed_through_host(as_floats(rows), len(rows) == missing)
        order[_CURSOR], order[_ADMITTED], order[_ADDRESS] = self.done, self.pending, address
        order[_ROW_BYTES], order[_FORMAT] = rows.itemsize * rows.shape[1], _FORMATS[rows.dtype]
        self._launch(1)
        self._unnoted = (rows, self.done + self.pending)
        self.done, self.pending = self.done + self._hop, 0
        # While the GPU works. Unless it finds an invalid value, the last row is all that the host must know.
        self._last_good_before[:] = self._terms[intake.LAST_GOOD]
        self._admit(rows[-1:], self.done - 1)
        return start + missing, 1

    def _feed_through_host(self, rows: NDArray[Any], ends_hop: bool) -> int:
        self._order[_ADMITTED] = self._hop
        if ends_hop and not self._has_terms and not np.isnan(self._terms[intake.OFFSET]).any():
            self._gpu_terms[:] = self._columns, self._terms[intake.SCALE], self._terms[intake.OFFSET]
            self._has_terms = True
        return super().feed(rows, 0, len(rows))[1]

    def _wait_and_note(self) -> None:
        self._wait_for_gpu()
        if self._unnoted is not None and self._order[_FOUND_INVALID]:
            self._order[_FOUND_INVALID] = 0
            self._terms[intake.LAST_GOOD] = self._last_good_before
            self.invalid_count += self._admit(*self._unnoted)
            self.invalid_until = self.done
        self._unnoted = None

    def _admit(self, rows: NDArray[Any], position: int) -> int:
        rows = as_floats(rows)
        admit = self._admit_narrow if rows.itemsize == 4 else self._admit_wide
        targets = (self.ring, self._invalid, self._invalid_rows)
        return int(admit(rows, 0, len(rows), position, self._columns, self._terms, *targets))


def _on_gpu(rows: NDArray[Any]) -> int:
    """The address at which kernels see the array, or 0 if they don't."""
    found = runtime.pointerGetAttributes(address := rows.ctypes.data)
    return (
        int(found.devicePointer)
        if found.type == runtime.memoryTypeHost and address % rows.itemsize == 0
        else 0
    )
