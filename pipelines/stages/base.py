"""The kinds of stage.

A stage object is only settings. `fit` returns its learned arrays, and `bind` turns both into a step, whose
state lives in the workspace.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.growth import TrainingRows, balanced_weights
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.settings import Settings
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal


@dataclass(frozen=True)
class Examples:
    """What a classifier learns from."""

    features: NDArray[np.float32]
    """(windows, width)"""
    labels: NDArray[np.int64]
    """(windows,), with every class from 0 to `classes - 1` present."""
    classes: int
    backend: Backend
    seed: int
    rest: int | None = None
    """Which class is rest."""

    def balanced(self, chosen: NDArray[np.bool_] | None = None) -> TrainingRows:
        """The chosen windows, or all, with weights that give each class the same say."""
        rows = slice(None) if chosen is None else chosen
        return TrainingRows(self.features[rows], self.labels[rows], balanced_weights(self.labels[rows]))


class Stage(Settings):
    """What all stages share."""

    stage: str

    def check(self, layout: Layout) -> None:
        """Raise `ValueError` if the settings don't fit this signal."""

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        """What a user should know about the fit. The key `warning` is also shown after training."""
        return {}

    def without_signal(self, learned: Learned) -> Learned:
        """The arrays for a model that is passed on. A stage that keeps samples must replace them here."""
        return learned


class ChannelStage(Stage):
    """A stage that reads the signal."""

    def shapes(self, layout: Layout) -> Shapes:
        """The arrays that `fit` returns."""
        return {}

    def fit(self, signal: TrainingSignal) -> Learned:
        """Learn from the signal as the earlier stages left it."""
        return {}

    def memory_samples(self, learned: Learned) -> float:
        """The time in which the effect of a disturbance falls by a factor of e, apart from the window."""
        return 0.0

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        """Raise `ValueError` if arrays of the right shapes still aren't safe to run."""


class SignalStage(ChannelStage):
    """Signal in, signal out, with the same channels. Causal."""

    mixes_channels: ClassVar[bool] = True
    """Whether one channel's output depends on the others."""
    cleans: ClassVar[bool] = False
    """Whether its job is to remove artifacts."""

    def check_place(self, earlier: Sequence["SignalStage"], *, in_branch: bool) -> None:
        """Raise `ValueError` if the stage can't work after these."""

    @abstractmethod
    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        """A step from the ring `source` to the ring `target`."""

    def fitted_to(self, rate_hz: float) -> "SignalStage | None":
        """The stage without what this rate can't carry, or None if nothing is left to do.

        Raises `ValueError` if no signal would pass.
        """
        return self

    def gain(self, learned: Learned, frequency_hz: float, rate_hz: float) -> float:
        """The factor by which a sine of this frequency passes."""
        return 1.0

    def reach_samples(self, layout: Layout) -> int:
        """For how long a disturbance has its full effect, before it begins to fall."""
        return 0

    def delay_samples(self, layout: Layout) -> int:
        """By how much the stage holds the whole signal back."""
        return 0

    def lag_samples(self, learned: Learned, layout: Layout) -> float:
        """By how much the energy of what passes is delayed."""
        return self.delay_samples(layout)


class FeatureStage(ChannelStage):
    """A window of signal in, a row of numbers out."""

    sees_labels: ClassVar[bool] = True
    """Whether its fit may depend on the classes, so that its rows of the training windows flatter it."""

    def width(self, layout: Layout) -> int:
        """The length of the row. A stage whose names may be very many counts without them."""
        return len(self.names(layout))

    @abstractmethod
    def names(self, layout: Layout) -> list[str]:
        """What each number of the row is, such as `C3 MAV`."""

    @abstractmethod
    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        """A step from the ring `source` to `features[:, column : column + width]`."""


class Member(Stage):
    """A row of features in, a row of scores out. A model's answer is its members' weighted mean."""

    weight: float = Field(1.0, gt=0, le=1e6)
    """This member's say in the soft vote."""

    @abstractmethod
    def shapes(self, width: int, outputs: int, /) -> Shapes:
        """The arrays that `fit` returns."""

    def check_features(self, stages: Sequence[FeatureStage]) -> None:
        """Raise `ValueError` if the member can't work on the row that these make."""

    def check_learned(self, learned: Learned, width: int) -> None:
        """Raise `ValueError` if arrays of the right shapes still aren't safe to run."""

    @abstractmethod
    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        """A step from `features`, (windows, width), to `scores`, (windows, outputs)."""


class Classifier(Member):
    """Its scores are class probabilities."""

    needs_examples: ClassVar[bool] = True

    @abstractmethod
    def fit(self, examples: Examples) -> Learned:
        """Learn to tell the classes apart, giving each the same weight however many windows it has."""


class Regressor(Member):
    """Its scores are the controls, with 0 and 1 at the ends of each one's range."""

    @abstractmethod
    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        """Learn the rows' answers, (windows, controls)."""
