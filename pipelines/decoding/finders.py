"""Stages that find events in the signal, and what a window's decision gets of them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.beats import AGE, RATE
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.stages.beats import HEART_RATE, Beats
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.motor_units import MotorUnits, unit_names

if TYPE_CHECKING:
    from nervelane.pipelines.decoding.decoder import Window


class UnitFinder:
    """Gives each decision its `firings`. There are none while the signal is faulty, or the filters settle."""

    def __init__(
        self,
        stage: MotorUnits,
        space: Workspace,
        layout: Layout,
        learned: Learned,
        source: Array,
        features: Array,
        column: int,
        settle: int,
    ) -> None:
        self.separator = stage.separator(space, layout, learned, source, features, column)
        self.step: Step = self.separator.step
        self._shape, self._settle = learned["filters"].shape, settle
        ages = self.separator.ages
        self._rows = [row.data for row in ages.reshape(len(ages), -1)]
        units = zip(unit_names(len(learned["lags"])), learned["lags"].tolist(), strict=True)
        self._slots = [unit for unit in units for _ in range(ages.shape[2])]

    def tell(self, window: "Window", index: int) -> None:
        """Add what hop `index` of the latest launch has found."""
        firings: dict[str, list[int]] = {}
        window.decision.firings = firings
        if window.age < self._settle or (window.faults and any(fault.matters for fault in window.faults)):
            return
        for age, (name, lag) in zip(self._rows[index], self._slots, strict=False):
            if age:
                firings.setdefault(name, []).append(window.sample - age - lag)

    def replace(self, filters: NDArray[Any]) -> None:
        """Raises `ValueError` unless they are as many as the model's."""
        self.separator.replace(filters.reshape(self._shape))


class BeatFinder:
    """Gives the decision on a beat its `event`."""

    def __init__(
        self,
        stage: Beats,
        space: Workspace,
        layout: Layout,
        learned: Learned,
        source: Array,
        features: Array,
        column: int,
    ) -> None:
        told, pinned = space.backend.shared((space.max_hops, 2), np.float32)
        self.step: Step = stage.bind(space, layout, learned, source, features, column, pinned)
        self._told = told.reshape(-1).data

    def tell(self, window: "Window", index: int) -> None:
        """Add what hop `index` of the latest launch has found."""
        if age := self._told[2 * index + AGE]:
            window.decision.event = {"marker": "beat", "sample": window.sample - int(age)}
            window.measures = {HEART_RATE.name: round(self._told[2 * index + RATE], 1) or None}
