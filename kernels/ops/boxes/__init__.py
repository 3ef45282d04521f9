"""Box features over time and channels, read from an integral image of the rectified signal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace

_MOST_FINEST_RANGES = 32


class History(NamedTuple):
    """The latest `slices * slice_hops` hops. Slice 0 is the newest."""

    slices: int
    slice_hops: int


def candidates(slices: int, channels: int) -> NDArray[np.int32]:
    """(features, 2, 4): single boxes, and neighbours in time and across channels. Large ones come first."""
    finest = 1 << (-(-channels // _MOST_FINEST_RANGES) - 1).bit_length()
    pairs = []
    for new, old in _ranges(slices, 1, overlap=False):
        for low, high in _ranges(channels, finest, overlap=True):
            when, middle = (new + old) // 2, (low + high) // 2
            pairs.append([(new, old, low, high), (0, 0, 0, 0)])
            if when > new:
                pairs.append([(new, when, low, high), (when, old, low, high)])
            if middle > low:
                pairs.append([(new, old, low, middle), (new, old, middle, high)])
    return np.array(pairs, np.int32)


def _ranges(size: int, finest: int, *, overlap: bool) -> list[tuple[int, int]]:
    widths = [1 << power for power in range((size - 1).bit_length(), -1, -1) if 1 << power >= finest]
    strides = [max(width // 2, finest) if overlap else width for width in widths]
    found = [
        (start, min(start + width, size))
        for width, stride in zip(widths, strides, strict=True)
        for start in range(0, max(size - width, 0) + stride, stride)
    ]
    return list(dict.fromkeys(found))


def fit_inside(pairs: NDArray[np.int32], slices: int, channels: int) -> bool:
    """Whether a kernel can read these boxes."""
    starts, stops = pairs[..., ::2], pairs[..., 1::2]
    return bool(np.all((starts >= 0) & (starts <= stops) & (stops <= [slices, channels])))


def bind(
    space: Workspace, history: History, pairs: NDArray[np.int32], source: Array, features: Array
) -> Step:
    """Write the mean of |signal| in the first box of each pair, less that in the second, to `features`.

    A box is its first slice, the one after its last, and the same of channels. An empty one counts as 0.
    Until the history is full, the signal's first hop stands in for those before it.
    """
    channels = source.shape[1]
    kept_hops = 1 << (history.slices * history.slice_hops + space.max_hops - 1).bit_length()
    levels = space.state((kept_hops, channels), np.float32)
    images = space.rows(history.slices + 1, channels + 1, dtype=np.float64)
    tables = (source, levels, images, space.backend.upload(pairs), features)
    step: Step = twin(space.backend, __name__).bind(space, history.slice_hops, *tables)
    return step
