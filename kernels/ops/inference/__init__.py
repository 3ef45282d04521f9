"""Runs a user's ONNX network inside the hop. ONNX Runtime computes, and our kernels serve its buffers.

A network gets one window at a time, offline too, so that no result depends on the chunking.
"""

import enum
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, twin
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.inference import runtime
from nervelane.kernels.ops.inference.ports import Network, Ports

LEAST_PROBABILITY = 1e-30
ROUNDING = 1e-3
"""By how much a probability may lie outside 0 to 1. Beyond that it becomes NaN."""

_BATCH_VALUES = 1 << 22


class Form(enum.IntEnum):
    """What is done to a network's scores, so that a classifier's are always logits."""

    KEPT = 0
    LOGARITHM = 1
    LOG_ODDS = 2


class Source(NamedTuple):
    """Window number `index` of a launch ends before row `cursor[0] + (index + 1) * hop` of `values`."""

    values: Array
    """(rows, channels), with row n in `n & mask`."""
    cursor: Array
    hop: int
    mask: int
    window: int

    @classmethod
    def of_ring(cls, space: Workspace, ring: Array) -> "Source":
        """The windows of a signal."""
        return cls(ring, space.cursor, space.hop, space.mask, space.window)

    @classmethod
    def of_rows(cls, backend: Backend, rows: Array) -> "Source":
        """Rows of features, (rows, width), or whole windows, (rows, samples, channels)."""
        samples = rows.shape[1] if rows.ndim == 3 else 1
        return cls(rows.reshape(-1, rows.shape[-1]), backend.zeros((1,), np.int64), samples, -1, samples)


class Running(NamedTuple):
    """A network that is bound and warm."""

    step: Step
    seconds: Callable[[], float]
    """Runs the network alone once, changes no state, and says how long that took."""
    is_captured: bool
    """False where the host must call the runtime for each window."""


def prepare(backend: Backend) -> None:
    """Load ONNX Runtime now, if it is installed. That holds the GIL for too long to be done between hops."""
    if runtime.is_installed():
        runtime.load()
        if backend.name == "cuda":
            twin(backend, __name__).prepare()


def bind(space: Workspace, network: Network, form: Form, source: Source, rows: Array) -> Running:
    """Write each window's scores and then its embedding to `rows`. Raises `NetworkError`.

    The state is 0 for the first full window of a signal. A state that isn't finite is cleared, and makes the
    row NaN, as does an error of the runtime.
    """
    ports = Ports(space, network, source.values.shape[1], source.window)
    return twin(space.backend, __name__).bind(space, ports, form, source, rows)


def runner(
    backend: Backend, network: Network, form: Form, shape: tuple[int, ...]
) -> Callable[[Iterable[NDArray[np.float32]]], NDArray[np.float32]]:
    """A function from consecutive inputs of this shape to their rows, which begins with a clear state.

    An input is (width,) or (samples, channels).
    """
    count = min(max(_BATCH_VALUES // int(np.prod(shape)), 1), 1024)
    space, staged = Workspace(backend, 1, 1, count), np.zeros((count, *shape), np.float32)
    inputs, rows = space.rows(*shape), space.rows(network.width)
    step = bind(space, network, form, Source.of_rows(backend, inputs), rows).step

    def launch(done: int, hops: int) -> NDArray[np.float32]:
        space.cursor.fill(done)
        inputs[:hops] = backend.upload(staged[:hops])
        step(hops)
        return backend.download(rows[:hops])

    def run(each: Iterable[NDArray[np.float32]]) -> NDArray[np.float32]:
        pieces, hops = list[NDArray[np.float32]](), 0
        for one in each:
            staged[hops] = one
            if (hops := hops + 1) == count:
                pieces.append(launch(count * len(pieces), hops))
                hops = 0
        return np.concatenate([*pieces, launch(count * len(pieces), hops)])

    return run
