"""Where training keeps a signal: a short one in memory, and a long one in a temporary file.

The file is mapped, so a stage sees arrays either way. Whatever walks through a whole signal calls `release`
after each block, and so holds one block at a time.
"""

import mmap
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import TrainingError

MOST_VALUES_IN_MEMORY = 1 << 24
_BLOCK_VALUES = 1 << 21
_ON_DISK = "/var/tmp"
"""On many systems /tmp is itself memory."""


def empty_segments(lengths: Sequence[int], channels: int) -> list[NDArray[np.float32]]:
    """(length, channels) for each of `lengths`. Their file has no name, and goes when they do."""
    if (values := sum(lengths) * channels) <= MOST_VALUES_IN_MEMORY:
        return [np.empty((length, channels), np.float32) for length in lengths]
    whole = np.ndarray((sum(lengths), channels), np.float32, _mapped(4 * values))
    return np.split(whole, np.cumsum(lengths)[:-1])


def release(segment: NDArray[np.float32]) -> None:
    """Give back the memory of all that has been touched of the segment's file, if it has one."""
    owner: object = segment
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if sys.platform != "win32" and isinstance(owner, mmap.mmap):
        owner.madvise(mmap.MADV_DONTNEED)


def blocks(segment: NDArray[np.float32], overlap: int = 0) -> Iterator[NDArray[np.float32]]:
    """Views of a few megabytes, each released after its use. Neighbours share `overlap` samples."""
    size = max(_BLOCK_VALUES // segment.shape[1], 1)
    for first in range(0, len(segment) - overlap, size):
        yield segment[first : first + size + overlap]
        release(segment)


def _mapped(size: int) -> mmap.mmap:
    is_default = "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK)
    folder = _ON_DISK if is_default else tempfile.gettempdir()
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            if sys.platform == "linux":  # A disk that fills up under a mapping would kill the process.
                os.posix_fallocate(file.fileno(), 0, size)
            else:
                file.truncate(size)
            return mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise TrainingError(
            f"A signal this long is kept in temporary files, and {folder} can't take one of "
            f"{size / 1e6:.0f} MB: {error.strerror}. Make room there, or name another folder in TMPDIR."
        ) from None
