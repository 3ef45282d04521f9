import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled, inlined
from nervelane.kernels.backends.cpu_lanes import LANES, load, store, wide
from nervelane.kernels.backends.cpu_linalg import PLAIN, TRANSPOSED, dgemm
from nervelane.kernels.backends.cpu_parts import count_parts, extent, first_missing
from nervelane.kernels.backends.workspace import Workspace

_LEAST_PART_SAMPLES = 16
"""Adding the matrices of shorter hops takes longer than the whole window's product."""
_MOST_KEPT_VALUES = 1 << 22


@inlined
def _scatter(source: Array, start: int, centred: Array, mean: Array, matrix: Array) -> None:
    """The sum of products about the mean, of as many samples as `centred` has rows."""
    mask, channels = source.shape[0] - 1, source.shape[1]
    samples, size = centred.shape
    for channel in range(0, channels, LANES):
        total = wide(0)
        for time in range(samples):
            total += load(source, (start + time & mask, channel))
        total /= samples
        store(mean, (channel,), total)
        for time in range(samples):
            value = wide(load(source, (start + time & mask, channel)))
            store(centred, (time, size - channels + channel), value - total)
    # Every call has one shape and one address, so BLAS sums it in one order.
    dgemm((PLAIN, TRANSPOSED, size, size, samples, 1.0, centred, size, centred, size, 0.0, matrix, size))


@inlined
def _join(matrix: Array, mean: Array, samples: int, other: Array, other_mean: Array, more: int) -> None:
    """Chan's formula for two sets of samples, each about its own mean."""
    weight = samples * more / (samples + more)
    for row in range(len(mean)):
        apart = other_mean[row] - mean[row]
        for column in range(0, len(mean), LANES):
            product = apart * (load(other_mean, (column,)) - load(mean, (column,)))
            place = (row, column)
            store(matrix, place, load(matrix, place) + (load(other, place) + weight * product))
    for column in range(0, len(mean), LANES):
        own = load(mean, (column,))
        store(mean, (column,), own + (load(other_mean, (column,)) - own) * (more / (samples + more)))


@compiled(
    "void(f4[:, ::1], f8[:, :, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1], i8[::1], i8[::1], i8)"
)
def _covariance(
    source: Array,
    covariances: Array,
    head: Array,
    centred: Array,
    parts: Array,
    means: Array,
    summed_until: Array,
    cursor: Array,
    hops: int,
) -> None:
    count, hop = len(parts), len(centred)
    window = len(head) + count * hop
    for index in range(hops):
        end = cursor[0] + (index + 1) * hop
        matrix, mean, last = covariances[index], means[count], end // hop
        for part in range(first_missing(summed_until, end, hop, count), last + 2):
            row, start, _ = extent(part, end, hop, window, count)
            samples, product = (centred, parts[row]) if row < count else (head, matrix)
            _scatter(source, start, samples, means[row], product)
        for joined in range(count):
            row = (last + 1 + joined) % count
            _join(matrix, mean, len(head) + joined * hop, parts[row], means[row], hop)
        for row in range(len(matrix)):
            for column in range(0, len(matrix), LANES):
                store(matrix, (row, column), load(matrix, (row, column)) / window)


def bind(space: Workspace, source: Array, templates: Array, covariances: Array) -> Step:
    count, hop, channels = count_parts(space.window, space.hop), space.hop, source.shape[1]
    # Templates move with the window, so their products can't be kept.
    if templates.size or hop < _LEAST_PART_SAMPLES or count * channels**2 > _MOST_KEPT_VALUES:
        count = 0
    head = np.pad(templates - templates.mean(axis=0, dtype=np.float64), ((0, 0), (0, channels)))
    kept = np.zeros((count, channels, channels)), np.zeros((count + 1, channels)), space.bookmark()
    arguments = (source, covariances, head[count * hop :], np.zeros((hop, channels)), *kept, space.cursor)
    return lambda hops: _covariance(*arguments, hops)
