import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.envelope import CLIP, Belief


@compiled("void(f4[:, ::1], f4[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], i8, f8, f8, b1, i8[::1], i8, i8)")
def _envelope(
    source: Array,
    features: Array,
    tops: Array,
    table: Array,
    chances: Array,
    column: int,
    drift: float,
    jump: float,
    gaussian: bool,
    cursor: Array,
    hop: int,
    hops: int,
) -> None:
    mask, (channels, levels) = source.shape[0] - 1, chances.shape
    for channel in range(channels):
        chance = chances[channel]
        if cursor[0] == 0:
            for level in range(levels):
                chance[level] = 1 / levels
        for index in range(hops):
            for sample in range(cursor[0] + index * hop, cursor[0] + (index + 1) * hop):
                size = abs(source[sample & mask, channel]) / tops[channel]
                size = size if size < CLIP else CLIP  # NaN too, which would otherwise stay for ever.
                size *= size if gaussian else 1.0
                below, total = chance[0], 0.0
                for level in range(levels):
                    here, above = chance[level], chance[min(level + 1, levels - 1)]
                    prior = (1 - jump) * (drift * (below + above) + (1 - 2 * drift) * here) + jump / levels
                    below, chance[level] = here, prior * table[0, level] * np.exp(table[1, level] * size)
                    total += chance[level]
                for level in range(levels):
                    chance[level] /= total
            best = 0
            for level in range(levels):
                best = level if chance[level] > chance[best] else best
            features[index, column + channel] = tops[channel] * (best + 1) / levels


def bind(space: Workspace, belief: Belief, arrays: tuple[Array, ...], column: int) -> Step:
    arguments = (*arrays, column, belief.drift, belief.jump, belief.gaussian, space.cursor, space.hop)
    return lambda hops: _envelope(*arguments, hops)
