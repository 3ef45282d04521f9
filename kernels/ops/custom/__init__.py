"""Runs a plug-in's own code inside the hop: a Python function on the CPU, a device function on CUDA."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, twin
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.errors import MultilineError


class PluginError(MultilineError):
    """A plug-in's code has failed."""


class Code(NamedTuple):
    """The two forms of one function, and the numbers that both get."""

    name: str
    compute: Callable[..., Any]
    cuda: str | None
    parameters: NDArray[np.float64] | Mapping[str, NDArray[Any]]
    """A flat list, or arrays by names that are identifiers."""

    def call(self, shape: tuple[int, ...], *arguments: Any) -> NDArray[np.float64]:
        """What `compute` makes of the arguments and the parameters. It must have this shape."""
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.compute(*arguments, self.parameters), np.float64)
        except Exception as error:
            raise PluginError(f'The plug-in "{self.name}" failed in compute: {error!r}.') from error
        if result.shape != shape:
            raise PluginError(
                f'compute of the plug-in "{self.name}" must give the shape {shape}, not {result.shape}.'
            )
        return result


def bind_signal(space: Workspace, code: Code, states: int, source: Array, target: Array) -> Step:
    """From ring to ring. Each channel keeps `states` numbers, which are 0 when a signal starts."""
    state = space.state((source.shape[1], states), np.float64)
    return twin(space.backend, __name__).bind_signal(space, code, state, source, target)


def bind_features(
    space: Workspace, code: Code, count: int, source: Array, features: Array, column: int
) -> Step:
    """From a ring's windows to `features[window, column : column + count]`."""
    return twin(space.backend, __name__).bind_features(space, code, count, source, features, column)


def bind_margins(backend: Backend, code: Code, features: Array, margins: Array) -> Step:
    """From rows of features to `margins`, (windows, classes)."""
    return twin(backend, __name__).bind_margins(code, features, margins)
