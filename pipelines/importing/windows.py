"""Exported windows. They overlap, so they take many times their signal's memory, and are never all in it."""

import struct
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from nervelane.pipelines.stages.signal import TrainingSignal

NAME = "windows.npy"

_PIECE_VALUES = 1 << 21
_LOCAL_HEADER = struct.Struct("<26xHH")
"""Of a member of a zip file. It ends with the lengths of two more fields."""


class Windows:
    """Reads like an array of (windows, channels, samples). Only what is asked for is cut out."""

    dtype, ndim = np.dtype(np.float32), 3

    def __init__(self, signal: TrainingSignal, kept: NDArray[np.bool_]) -> None:
        layout, firsts = signal.layout, np.cumsum([0, *map(len, signal.segments)])
        ends = [first + (hops + 1) * layout.hop for first, hops in zip(firsts, signal.hops, strict=False)]
        self._starts = np.concatenate(ends)[kept] - layout.window
        self._all = np.lib.stride_tricks.sliding_window_view(
            np.concatenate(signal.segments), layout.window, 0
        )
        self.shape = (len(self._starts), *self._all.shape[1:])

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, key: Any) -> NDArray[np.float32]:
        first, *others = key if isinstance(key, tuple) else (key,)
        if first is Ellipsis or first is None:
            return np.asarray(self[:][key])
        starts = self._starts[first]
        return np.array(self._all[starts][(*[slice(None)] * starts.ndim, *others)], order="C")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


AnyWindows = Windows | NDArray[np.float32]


def pieces(windows: AnyWindows, rows: NDArray[np.intp]) -> Iterator[NDArray[np.float32]]:
    """These windows, some megabytes at a time."""
    count = max(_PIECE_VALUES // (windows.shape[1] * windows.shape[2]), 1)
    return (windows[rows[start : start + count]] for start in range(0, len(rows), count))


def write(archive: zipfile.ZipFile, windows: AnyWindows) -> None:
    """As `numpy.savez` would."""
    with archive.open(NAME, "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": windows.shape})
        for piece in pieces(windows, np.arange(len(windows))):
            member.write(piece.tobytes())


def in_place(file: IO[bytes], content: bytes | None) -> NDArray[np.float32] | None:
    """The windows where they lie: in `content`, or else on the disk. None if absent or compressed."""
    with zipfile.ZipFile(file) as archive:
        if NAME not in archive.namelist() or (member := archive.getinfo(NAME)).compress_type:
            return None
    file.seek(member.header_offset)
    start = file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
    npy.read_magic(file)
    shape, is_fortran, dtype = npy.read_array_header_1_0(file)
    offset, order = file.tell(), "F" if is_fortran else "C"
    if dtype != np.float32 or offset + 4 * np.prod(shape, dtype=float) != start + member.file_size:
        raise ValueError("its windows are damaged, or not of float32")
    if content is not None:
        return np.ndarray(shape, dtype, content, offset, order=order)  # type: ignore[arg-type]
    return np.memmap(file, dtype, "r", offset, shape, order)  # type: ignore[call-overload, no-any-return]
