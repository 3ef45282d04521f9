"""`compute` gets copies, one hop at a time, so it can't harm a buffer or depend on the chunking."""

import numpy as np

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.custom import Code


def _places(space: Workspace, index: int, samples: int) -> Array:
    """The ring's rows of the samples that end with hop number `index` of this launch."""
    end = space.cursor[0] + (index + 1) * space.hop
    return np.arange(end - samples, end) & space.mask


def bind_signal(space: Workspace, code: Code, state: Array, source: Array, target: Array) -> Step:
    def step(hops: int) -> None:
        if space.cursor[0] == 0:
            state.fill(0)
        for index in range(hops):
            places = _places(space, index, space.hop)
            target[places] = code.call((space.hop, source.shape[1]), source[places].astype(np.float64), state)

    return step


def bind_features(
    space: Workspace, code: Code, count: int, source: Array, features: Array, column: int
) -> Step:
    def step(hops: int) -> None:
        for index in range(hops):
            window = source[_places(space, index, space.window)].astype(np.float64)
            features[index, column : column + count] = code.call((count,), window)

    return step


def bind_margins(code: Code, features: Array, margins: Array) -> Step:
    def step(hops: int) -> None:
        for index in range(hops):
            margins[index] = code.call(margins.shape[1:], features[index].astype(np.float64))

    return step
