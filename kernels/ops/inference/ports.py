"""A network's inputs and outputs, laid out in buffers that stay where they are."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.inference import trial
from nervelane.kernels.ops.inference.runtime import NetworkError

_ALIGNED_VALUES = 64


class Network(NamedTuple):
    """Every size of its inputs is fixed. The first input takes the window, and the others are state."""

    graph: bytes
    channel_axis: int
    """Of the first input. A row of features lies along it."""
    sample_axis: int | None
    """If it is shorter than the window, the network gets the newest samples."""
    scores: tuple[str, int]
    """An output's name, and how many of its values are of the first window in the batch."""
    embedding: tuple[str, int] | None
    states: Sequence[str]
    """The output that follows each further input."""

    @property
    def width(self) -> int:
        """Of its row: the scores, and then the embedding."""
        return self.scores[1] + (self.embedding[1] if self.embedding else 0)


class Ports:
    """The kernels trust these sizes, and a model file can't be trusted, so they are the trial's."""

    def __init__(self, space: Workspace, network: Network, channels: int, window: int) -> None:
        self.network, self._shapes = network, check(network, channels, window)
        shape, *states = self._shapes.inputs.values()
        zeros = space.backend.zeros
        self.channel_stride = math.prod(shape[network.channel_axis + 1 :])
        axis = network.sample_axis
        self.samples, self.sample_stride = (
            (1, 0) if axis is None else (shape[axis], math.prod(shape[axis + 1 :]))
        )
        self.window = zeros((math.prod(shape),), np.float32)
        self.scores, self.embedding = (
            zeros((math.prod(self._shapes.outputs[part[0]]) if part else 1,), np.float32)
            for part in (network.scores, network.embedding)
        )
        self._starts = np.cumsum(
            [0, *(_ALIGNED_VALUES * -(-math.prod(s) // _ALIGNED_VALUES) for s in states)]
        )
        self.state = space.state((max(int(self._starts[-1]), 1),), np.float32)
        self.next_state = zeros(self.state.shape, np.float32)

    def binding(self, session: Any, device: str, number: int, address: Any) -> Any:
        """The session's binding to these buffers. `address` gives that of an array."""
        binding, network = session.io_binding(), self.network
        for name, buffer in zip(self._shapes.inputs, [self.window, *self._parts(self.state)], strict=True):
            binding.bind_input(name, device, number, np.float32, self._shapes.inputs[name], address(buffer))
        outputs = {network.scores[0]: self.scores}
        outputs |= zip(network.states, self._parts(self.next_state), strict=True)
        outputs |= {network.embedding[0]: self.embedding} if network.embedding else {}
        for name, buffer in outputs.items():
            binding.bind_output(name, device, number, np.float32, self._shapes.outputs[name], address(buffer))
        return binding

    def _parts(self, state: Array) -> Iterator[Array]:
        return (state[start:] for start in self._starts[:-1].tolist())


def check(network: Network, channels: int, window: int) -> trial.Shapes:
    """Raise `NetworkError` unless the graph passes its trial, and has the ports that `network` says."""
    shapes = trial.passed(network.graph)
    shape, *states = shapes.inputs.values()
    sizes = dict(enumerate(shape))
    parts = [network.scores, *([network.embedding] if network.embedding else [])]
    names = [*(name for name, _ in parts), *network.states]
    if not (
        sizes.get(network.channel_axis) == channels
        and network.sample_axis != network.channel_axis
        and (network.sample_axis is None or 1 <= sizes.get(network.sample_axis, 0) <= window)
        and len(shapes.outputs.keys() & names) == len(names)
        and all(1 <= count <= math.prod(shapes.outputs[name]) for name, count in parts)
        and states == [shapes.outputs[name] for name in network.states]
    ):
        raise NetworkError(
            "The network's inputs and outputs aren't those that the model says. Import it again."
        )
    return shapes
