import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace


@compiled("void(f4[:, ::1], f4[:, ::1], f8[:, ::1], i4[:, :, ::1], f4[:, ::1], i8[::1], i8, i8, i8)")
def _boxes(
    source: Array,
    levels: Array,
    image: Array,
    pairs: Array,
    features: Array,
    cursor: Array,
    hop: int,
    slice_hops: int,
    hops: int,
) -> None:
    mask, level_mask, channels = len(source) - 1, len(levels) - 1, source.shape[1]
    for index in range(hops):
        newest = cursor[0] // hop + index
        level = levels[newest & level_mask]
        level[:] = 0.0
        for sample in range(newest * hop, (newest + 1) * hop):
            for channel in range(channels):
                level[channel] += abs(source[sample & mask, channel])
        for part in range(len(image) - 1):
            running = 0.0
            for channel in range(channels):
                for age in range(part * slice_hops, (part + 1) * slice_hops):
                    running += levels[max(newest - age, 0) & level_mask, channel]
                image[part + 1, channel + 1] = image[part, channel + 1] + running
        for feature in range(len(pairs)):
            value = 0.0
            for side in range(2):
                new, old, low, high = pairs[feature, side]
                total = (image[old, high] - image[new, high]) - (image[old, low] - image[new, low])
                value += (1 - 2 * side) * total / max((old - new) * (high - low), 1)
            features[index, feature] = np.float32(value / (slice_hops * hop))


def bind(
    space: Workspace,
    slice_hops: int,
    source: Array,
    levels: Array,
    images: Array,
    pairs: Array,
    features: Array,
) -> Step:
    arguments = (source, levels, images[0], pairs, features, space.cursor, space.hop, slice_hops)
    return lambda hops: _boxes(*arguments, hops)
