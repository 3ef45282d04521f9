"""Common spatial patterns, of the signal as it comes or of each band of a filter bank."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.learners import csp
from nervelane.kernels.ops import gather
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.limits import MOST_WINDOW_VALUES
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_MOST_CLASS_WINDOWS = 1000  # Neighbouring windows overlap, so a sample of them gives the same mean.


class _Patterns(FeatureStage):
    components: int = Field(4, ge=1, le=64)
    shrinkage: float = Field(0.0, ge=0, le=0.99)
    """How far each class's covariance moves toward equal, unrelated channels."""

    def check(self, layout: Layout) -> None:
        if self.components > len(layout.channels):
            raise ValueError(f"there are only {len(layout.channels)} channels. Lower components")

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        used = int(learned["filters"].any(axis=-1).sum(axis=-1).min())
        if used == self.components:
            return {}
        return {"warning": f"The signal's rank is {used}, so {self.stage} has no more components than that."}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        if np.abs(learned["filters"]).max() > 1e20:
            raise ValueError("a filter is too large")

    def _filters(self, signal: TrainingSignal) -> NDArray[np.float64]:
        labels, layout, windows = _labels(signal), signal.layout, signal.windows()
        means = np.zeros((labels.max() + 1, len(layout.channels), len(layout.channels)))
        for label, mean in enumerate(means):
            members = np.flatnonzero(labels == label)
            members = members[:: -(-len(members) // _MOST_CLASS_WINDOWS)]
            for index in members:
                mean += np.cov(windows[index], rowvar=False, bias=True) / len(members)
        return csp.fit(means, self.components, self.shrinkage)


def _labels(signal: TrainingSignal) -> NDArray[np.int64]:
    if signal.labels is None:
        raise TrainingError("CSP learns from classes, and this signal has none. Use tangent_space instead.")
    return np.concatenate(signal.labels)


class Csp(_Patterns):
    """The log variance of the mixtures of channels that tell the classes apart best."""

    stage: Literal["csp"] = "csp"

    def names(self, layout: Layout) -> list[str]:
        return [f"CSP {number + 1}" for number in range(self.components)]

    def shapes(self, layout: Layout) -> Shapes:
        return {"filters": (np.float64, (self.components, len(layout.channels)))}

    def fit(self, signal: TrainingSignal) -> Learned:
        return {"filters": self._filters(signal)}

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return csp.bind(space, learned["filters"], source, features, column)


class FilterBankCsp(_Patterns):
    """CSP in each of several bands, and a choice of the most telling features (Ang et al., 2008)."""

    stage: Literal["filter_bank_csp"] = "filter_bank_csp"
    bands_hz: tuple[tuple[PositiveFloat, PositiveFloat], ...] = Field(
        tuple((low, low + 4.0) for low in np.arange(4.0, 40, 4).tolist()), min_length=1, max_length=16
    )
    keep: int | None = Field(None, ge=1)
    """How many features to keep: those with the most mutual information with the class. By default, all."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not all(0.01 <= low_hz < high_hz for low_hz, high_hz in self.bands_hz):
            raise ValueError("each band must rise, from at least 0.01 Hz")
        if self.keep and self.keep > len(self._all_names):
            raise ValueError(f"keep must be at most the {len(self._all_names)} components of all bands")
        return self

    def check(self, layout: Layout) -> None:
        super().check(layout)
        if max(high_hz for _, high_hz in self.bands_hz) >= layout.rate_hz / 2:
            raise ValueError(f"bands_hz must end below half the rate of {layout.rate_hz:g} Hz")
        if layout.window * len(layout.channels) * len(self.bands_hz) > MOST_WINDOW_VALUES:
            raise ValueError("these bands take too much memory. Use fewer, or shorten the window")

    def names(self, layout: Layout) -> list[str]:
        return [f"chosen CSP {number + 1}" for number in range(self.keep)] if self.keep else self._all_names

    def shapes(self, layout: Layout) -> Shapes:
        return {
            "sos": (np.float64, (len(self.bands_hz), "sections", 6)),
            "filters": (np.float64, (len(self.bands_hz), self.components, len(layout.channels))),
            "chosen": (np.int32, (self.width(layout),)),
        }

    def fit(self, signal: TrainingSignal) -> Learned:
        sections, filters, information = [], [], []
        for band in self._bands:
            sections.append(band.fit(signal)["sos"])
            passed = signal.after(band, {"sos": sections[-1]})
            filters.append(self._filters(passed))
            information.append(_information(passed, filters[-1]) if self.keep else np.zeros(self.components))
        chosen = np.argsort(-np.concatenate(information), kind="stable")[: self.keep].astype(np.int32)
        return {"sos": np.array(sections), "filters": np.array(filters), "chosen": chosen}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        super().check_learned(learned, layout)
        for band, sos in zip(self._bands, learned["sos"], strict=True):
            band.check_learned({"sos": sos}, layout)
        if learned["chosen"].min() < 0 or learned["chosen"].max() >= len(self._all_names):
            raise ValueError("a chosen feature doesn't exist")

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        chosen = {"chosen": [self._all_names[index] for index in learned["chosen"]]} if self.keep else {}
        return chosen | super().describe(learned, layout)

    def memory_samples(self, learned: Learned) -> float:
        return max(
            band.memory_samples({"sos": sos}) for band, sos in zip(self._bands, learned["sos"], strict=True)
        )

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        rows, lanes = space.rows(len(self._all_names)), []
        for index in np.unique(learned["chosen"] // self.components).tolist():
            passed = space.ring(len(layout.channels))
            band = self._bands[index].bind(space, layout, {"sos": learned["sos"][index]}, source, passed)
            patterns = csp.bind(space, learned["filters"][index], passed, rows, index * self.components)
            lanes.append(in_order([band, patterns]))
        choose = gather.bind(space.backend, learned["chosen"], rows, features, column)
        return in_order([space.backend.together(lanes), choose])

    @property
    def _bands(self) -> list[Filter]:
        return [Filter(highpass_hz=low_hz, lowpass_hz=high_hz, order=6) for low_hz, high_hz in self.bands_hz]

    @property
    def _all_names(self) -> list[str]:
        numbers = range(1, self.components + 1)
        return [f"CSP {number} {low:g}-{high:g} Hz" for low, high in self.bands_hz for number in numbers]


def _information(signal: TrainingSignal, filters: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each component's mutual information with the class."""
    from sklearn.feature_selection import mutual_info_classif

    rows = signal.per_window(
        lambda space, source, out: csp.bind(space, filters, source, out, 0), (len(filters),)
    )
    found = mutual_info_classif(rows, _labels(signal), n_neighbors=10, random_state=signal.seed)
    return np.where(filters.any(axis=1), found, -1.0)
