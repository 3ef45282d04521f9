"""Which flickering stimulus the wearer looks at. Neither stage needs training data."""

import itertools
import re
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import cca, iir, project
from nervelane.pipelines.channels.names import key
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.stages.base import Classifier, Examples, FeatureStage
from nervelane.pipelines.stages.filter import check_sections
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.linear import LinearMember
from nervelane.pipelines.stages.signal import TrainingSignal

_AT_THE_BACK = re.compile(r"(eeg-?)?(p?o[z1-8]|pz|iz)(?!\d).*")
_MOST_UNCHOSEN = 9
HIGHEST_SHARE_OF_RATE = 0.45
_MOST_WAVE_VALUES = 1 << 23


class Stimuli(FeatureStage):
    """Features of the frequencies at which the stimuli flicker."""

    frequencies_hz: tuple[Annotated[float, Field(ge=3)], ...] = Field((), max_length=MOST_CLASSES)
    """One for each class but rest, in order. By default from names such as `12 Hz`, or from the trials."""

    def check(self, layout: Layout) -> None:
        highest_hz = HIGHEST_SHARE_OF_RATE * layout.rate_hz
        if not self.frequencies_hz or max(self.frequencies_hz) >= highest_hz:
            raise ValueError(f"it needs frequencies_hz, all under {highest_hz:g} Hz")
        if len(set(self.frequencies_hz)) < len(self.frequencies_hz):
            raise ValueError("two classes have the same frequency")


class Correlations(Stimuli):
    """For each frequency, how well some mix of the channels follows it and its harmonics."""

    harmonics: int = Field(3, ge=1, le=cca.MOST_HARMONICS)

    def check(self, layout: Layout) -> None:
        super().check(layout)
        channels = len(columns_to_watch(layout.channels))
        if channels > cca.MOST_CHANNELS or layout.window < 2 * (channels + 2 * self.harmonics):
            raise ValueError("it has too many channels. Choose those at the back of the head with --channels")
        if 2 * self.harmonics * layout.window * len(self.frequencies_hz) > _MOST_WAVE_VALUES:
            raise ValueError("its window has too many samples. Give its branch a resample_hz")

    def names(self, layout: Layout) -> list[str]:
        return [f"CCA at {hz:g} Hz" for hz in self.frequencies_hz]

    def waves(self, layout: Layout) -> NDArray[np.float64]:
        """As `cca.references` gives them."""
        cycles = [hz / layout.rate_hz for hz in self.frequencies_hz]
        return cca.references(cycles, self.harmonics, layout.window)

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        channels = [layout.channels[column] for column in learned["columns"]]
        facts: dict[str, Any] = {"frequencies_hz": list(self.frequencies_hz), "channels": channels}
        for low, high in itertools.combinations(sorted(self.frequencies_hz), 2):
            if any(abs(n * low - high) < 0.2 for n in range(2, self.harmonics + 1)):
                facts["warning"] = f"{high:g} Hz is a harmonic of {low:g} Hz, so the two may be confused."
        return facts


class Fbcca(Correlations):
    """Filter-bank CCA: the correlations are a weighted mean over several bands."""

    sees_labels = False

    stage: Literal["fbcca"] = "fbcca"
    bands: int = Field(3, ge=1, le=8)
    """Band n begins just under n times the lowest frequency."""

    def shapes(self, layout: Layout) -> Shapes:
        return {"columns": (np.int32, ("channels",)), "sos": (np.float64, ("bands", 2, 6))}

    def fit(self, signal: TrainingSignal) -> Learned:
        from scipy.signal import butter

        rate_hz, lowest = signal.layout.rate_hz, min(self.frequencies_hz)
        edges = [(band - 0.25) * lowest for band in range(1, self.bands + 1)]
        # In a band above some stimulus's last harmonic, that one could score nothing but noise.
        usable = [hz for hz in edges[: self.harmonics] if hz < HIGHEST_SHARE_OF_RATE * rate_hz]
        return {
            "columns": np.array(columns_to_watch(signal.layout.channels), np.int32),
            "sos": np.array([butter(4, hz, "highpass", fs=rate_hz, output="sos") for hz in usable]),
        }

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        check_columns(learned["columns"], layout)
        if not 1 <= len(learned["sos"]) <= self.bands:
            raise ValueError("it has too few or too many bands")
        for sections in learned["sos"]:
            check_sections(sections)

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        chosen, *bands = (space.ring(len(learned["columns"])) for _ in range(1 + len(learned["sos"])))
        choose = project.bind(space, np.eye(len(layout.channels))[learned["columns"]], source, chosen)
        bank = [iir.bind(space, sos, chosen, band) for sos, band in zip(learned["sos"], bands, strict=True)]
        return in_order([choose, *bank, cca.bind(space, self.waves(layout), bands, features, column)])


def check_columns(columns: NDArray[np.int32], layout: Layout) -> None:
    """Raise `ValueError` unless a stage can watch these."""
    if not 1 <= len(columns) <= cca.MOST_CHANNELS or np.any(
        (columns < 0) | (columns >= len(layout.channels))
    ):
        raise ValueError("its channels are not the model's")


def columns_to_watch(channels: tuple[str, ...]) -> list[int]:
    """Of many channels, those over the visual cortex. With all of them, CCA would follow noise."""
    back = [column for column, name in enumerate(channels) if _AT_THE_BACK.fullmatch(key(name))]
    return back if len(channels) > _MOST_UNCHOSEN and back else list(range(len(channels)))


class Largest(LinearMember, Classifier):
    """The class whose own feature is the largest. Only a rest class needs examples, for its threshold."""

    needs_examples = False

    stage: Literal["largest"] = "largest"
    sharpness: float = Field(4.0, gt=0, le=1000)
    """The features are multiplied by this before the softmax."""

    def fit(self, examples: Examples) -> Learned:
        classes, width = examples.classes, examples.features.shape[1]
        if width not in (classes, classes - 1):
            raise TrainingError(
                f"largest needs a feature for each class but rest, and has {width} for {classes} classes."
            )
        weights, bias = np.eye(width), np.zeros(width)
        if width < classes:
            best, labels = examples.features.max(axis=1), examples.labels
            rest = int(np.argmin(np.bincount(labels, best) / np.bincount(labels)))
            order = np.argsort(best)
            shares = np.where(labels == rest, 1 / np.sum(labels == rest), -1 / np.sum(labels != rest))
            cut = min(int(np.argmax(np.cumsum(shares[order]))), len(order) - 2)
            weights = np.insert(weights, rest, 0, axis=0)
            bias = np.insert(bias, rest, best[order[cut : cut + 2]].mean())
        return {"weights": self.sharpness * weights, "bias": self.sharpness * bias}
