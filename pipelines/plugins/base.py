"""What a plug-in subclasses. It shows no ring, workspace or back end, so those are free to change."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.pipelines.common.settings import Settings

Numbers = NDArray[np.float64]
Fitted = ArrayLike | Mapping[str, ArrayLike]
"""Numbers, which become one flat `Numbers`, or arrays by name, which keep their shapes and types."""


@dataclass(frozen=True, kw_only=True)
class TrainingWindows:
    """The training signal, as the earlier stages left it. The arrays are read-only."""

    windows: Sequence[NDArray[np.float32]]
    """Each is (samples, channels)."""
    labels: NDArray[np.int64] | None
    """(windows,) class numbers, or None where there are no classes."""
    channels: tuple[str, ...]
    rate_hz: float
    seed: int


@dataclass(frozen=True, kw_only=True)
class TrainingRows:
    """What a classifier learns from. The arrays are read-only."""

    features: NDArray[np.float32]
    """(windows, width)"""
    labels: NDArray[np.int64]
    """(windows,), with every class from 0 to `classes - 1` present."""
    classes: int
    seed: int


class Plugin(Settings):
    """A subclass's pydantic fields are its settings in a recipe."""

    cuda: ClassVar[str | None] = None
    """The source of the device function that does what `compute` does."""
    revision: ClassVar[int] = 1
    """Raise it when the results change. Models from another revision are then refused."""


class _ReadsSignal(Plugin):
    def fit(self, training: TrainingWindows, /) -> Fitted:
        """What the model keeps, and what `compute` and the CUDA code get as `parameters`."""
        return ()


class SignalPlugin(_ReadsSignal):
    """Signal in, signal out, with the same channels.

    `cuda` defines `__device__ double filter(int channel, Row sample, double* state, Parameters parameters)`.
    """

    states: ClassVar[int] = 0
    """How many numbers each channel carries from one sample to the next."""

    def settle_ms(self) -> float:
        """How long the stage needs to forget a start or a fault. No command is sent for that long."""
        return 0.0

    @abstractmethod
    def compute(self, samples: Numbers, state: Numbers, parameters: Any, /) -> ArrayLike:
        """The output for `samples`, (samples, channels). Update `state`, (channels, states), in place."""


class FeaturePlugin(_ReadsSignal):
    """A window of signal in, a row of numbers out.

    `cuda` defines `__device__ double feature(int index, Window window, Parameters parameters)`.
    """

    @abstractmethod
    def names(self, channels: Sequence[str], /) -> Sequence[str]:
        """A name for each number of the row."""

    @abstractmethod
    def compute(self, window: Numbers, parameters: Any, /) -> ArrayLike:
        """The row for `window`, (samples, channels). It must be finite, also where a channel is flat."""


class ClassifierPlugin(Plugin):
    """A row of features in, a margin for each class out. Their softmax is the probabilities.

    `cuda` defines `__device__ double margin(int target, Row row, Parameters parameters)`.
    """

    @abstractmethod
    def fit(self, training: TrainingRows, /) -> Fitted:
        """What the model keeps, and what `compute` and the CUDA code get as `parameters`."""

    @abstractmethod
    def compute(self, row: Numbers, parameters: Any, /) -> ArrayLike:
        """(classes,) margins for `row`, (width,)."""
