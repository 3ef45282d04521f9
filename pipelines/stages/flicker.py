"""SSVEP with what a calibration can teach: where the response lies, and how its narrow bands look."""

import dataclasses
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import cca, iir, project, tangent
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages.base import Classifier, Examples, FeatureStage
from nervelane.pipelines.stages.filter import Filter, check_sections
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.linear import LinearMember, Logistic
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.stages.ssvep import (
    HIGHEST_SHARE_OF_RATE,
    Correlations,
    Stimuli,
    check_columns,
    columns_to_watch,
)
from nervelane.pipelines.stages.tangent_space import TangentSpace

_WHITENING_ORDER = 8
_WHITENING_FLOOR = 0.01
"""Of the signal's power. What the filters have taken out isn't raised again."""
_SHARED_RESPONSE = 0.3
"""How much of all stimuli's responses goes into each one's, since they come from one cortex."""
_RANK_TOLERANCE = 1e-7
_MOST_FIT_WINDOWS = 2000
_MOST_BAND_CHANNELS = 9
_SHARPNESS = 4.0
_PRIOR = 1e-3
_OF_THE_OTHERS = 0.75
"""How much of the regression's margins is added."""


class Flicker(Correlations):
    """CCA of the signal with its spectrum made flat, so that no frequency is favoured.

    Where every stimulus has labelled trials, each gets spatial filters that bring out its response.
    """

    stage: Literal["flicker"] = "flicker"
    filters: int = Field(4, ge=1, le=cca.MOST_CHANNELS)
    """For each stimulus, and at most one for each channel."""

    def shapes(self, layout: Layout) -> Shapes:
        return {
            "columns": (np.int32, ("channels",)),
            "sos": (np.float64, (_WHITENING_ORDER // 2, 6)),
            "filters": (np.float64, (len(self.frequencies_hz), "filters", "channels")),
        }

    def fit(self, signal: TrainingSignal) -> Learned:
        columns, labels = (
            columns_to_watch(signal.layout.channels),
            np.concatenate(signal.labels) if signal.labels else (),
        )
        numbers = [number for number in range(len(signal.classes)) if number != signal.rest]
        is_taught = len(numbers) == len(self.frequencies_hz) and np.isin(numbers, labels).all()
        signal = (signal if is_taught else signal.with_every_window()).thinned(_MOST_FIT_WINDOWS)
        sos = _whitening([window[:, columns] for window in signal.windows()])
        filters = np.array([np.eye(len(columns))] * len(self.frequencies_hz))
        if is_taught:
            flat = signal.through(lambda space, source, target: iir.bind(space, sos, source, target))
            filters = self._filters(flat, columns, numbers)
        return {"columns": np.array(columns, np.int32), "sos": sos, "filters": filters}

    def _filters(self, signal: TrainingSignal, columns: list[int], numbers: list[int]) -> NDArray[np.float64]:
        """They take the most of what follows a stimulus in its own trials and not in the others."""
        waves, labels = self.waves(signal.layout), signal.window_labels()
        spread, responses = (
            np.zeros((len(columns),) * 2),
            np.zeros((len(numbers), len(columns), len(columns))),
        )
        own = labels[:, None] == numbers
        weights = own / np.maximum(own.sum(axis=0), 1) - ~own / np.maximum((~own).sum(axis=0), 1)
        for window, weight in zip(signal.windows(), weights, strict=True):
            even = _of_unit_power(window[:, columns])
            following = even.T @ waves
            responses += weight[:, None, None] * (following @ following.transpose(0, 2, 1))
            spread += even.T @ even / len(labels)
        variances, axes = np.linalg.eigh(spread)
        kept = variances > _RANK_TOLERANCE * variances[-1]
        whitener = axes[:, kept] / np.sqrt(variances[kept] / variances[-1]) if kept.any() else axes
        responses += _SHARED_RESPONSE * responses.sum(axis=0)
        directions = np.linalg.eigh(whitener.T @ responses @ whitener)[1][:, :, : -self.filters - 1 : -1]
        return np.asarray((whitener @ directions).transpose(0, 2, 1))

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        check_columns(learned["columns"], layout)
        check_sections(learned["sos"])
        filters = learned["filters"]
        if not 1 <= filters.shape[1] <= len(learned["columns"]) or np.abs(filters).max() > 1e15:
            raise ValueError("its filters are implausible")

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        chosen, flat = (space.ring(len(learned["columns"])) for _ in range(2))
        choose = project.bind(space, np.eye(len(layout.channels))[learned["columns"]], source, chosen)
        steps = [choose, iir.bind(space, learned["sos"], chosen, flat)]
        for number, (filters, waves) in enumerate(zip(learned["filters"], self.waves(layout), strict=True)):
            own = space.ring(len(filters))
            steps.append(project.bind(space, filters, flat, own))
            steps.append(cca.bind(space, waves[None], [own], features, column + number))
        return in_order(steps)


def _of_unit_power(window: NDArray[np.float32]) -> NDArray[np.float64]:
    """So that a burst counts no more than any other window."""
    centred = window - window.mean(axis=0, dtype=np.float64)
    return np.asarray(centred / max(float(np.linalg.norm(centred)), 1e-30))


def _whitening(windows: list[NDArray[np.float32]]) -> NDArray[np.float64]:
    """The error of the best linear prediction of a channel from its last samples, as biquads."""
    from scipy.linalg import solve_toeplitz
    from scipy.signal import tf2sos

    lags = np.zeros(_WHITENING_ORDER + 1)
    for even in map(_of_unit_power, windows):
        lags += [np.vdot(even[lag:], even[: max(len(even) - lag, 0)]) for lag in range(len(lags))]
    lags[0] = lags[0] * (1 + _WHITENING_FLOOR) + 1e-9
    return np.asarray(tf2sos(np.r_[1, -solve_toeplitz(lags[:-1], lags[1:])], np.eye(len(lags))[0]))


class FlickerBands(Stimuli):
    """The tangent space of a narrow band around each frequency and its harmonics (Kalunga et al., 2016)."""

    sees_labels = False

    stage: Literal["flicker_bands"] = "flicker_bands"
    harmonics: int = Field(2, ge=1, le=cca.MOST_HARMONICS)
    width_hz: float = Field(1.0, ge=0.2, le=4)

    def names(self, layout: Layout) -> list[str]:
        pairs = list(combinations_with_replacement([layout.channels[n] for n in _few(layout)], 2))
        return [f"{one} x {other} at {hz:g} Hz" for hz in self._centres(layout) for one, other in pairs]

    def shapes(self, layout: Layout) -> Shapes:
        bands, channels = len(self._centres(layout)), len(_few(layout))
        return {
            "columns": (np.int32, (channels,)),
            "sos": (np.float64, (bands, 2, 6)),
            "whiteners": (np.float64, (bands, channels, channels)),
        }

    def fit(self, signal: TrainingSignal) -> Learned:
        from scipy.signal import butter

        layout, columns = signal.layout, _few(signal.layout)
        edges = [(hz - self.width_hz / 2, hz + self.width_hz / 2) for hz in self._centres(layout)]
        sos = np.array([butter(2, band, "bandpass", fs=layout.rate_hz, output="sos") for band in edges])
        few = signal.picked(columns)
        few = (few if any(map(len, few.hops)) else few.with_every_window()).thinned(_MOST_FIT_WINDOWS // 10)
        whiteners = [TangentSpace().fit(few.after(Filter(highpass_hz=1), {"sos": own})) for own in sos]
        return {
            "columns": np.array(columns, np.int32),
            "sos": sos,
            "whiteners": np.array([each["whitener"] for each in whiteners]),
        }

    def memory_samples(self, learned: Learned) -> float:
        return max(Filter(highpass_hz=1).memory_samples({"sos": own}) for own in learned["sos"])

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        check_columns(learned["columns"], layout)
        for sections, whitener in zip(learned["sos"], learned["whiteners"], strict=True):
            check_sections(sections)
            TangentSpace().check_learned({"whitener": whitener}, layout)

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        channels = len(learned["columns"])
        chosen, bands = space.ring(channels), []
        for sos, whitener in zip(learned["sos"], learned["whiteners"], strict=True):
            band = space.ring(channels)
            logarithm = TangentSpace().bind(space, layout, {"whitener": whitener}, band, features, column)
            bands += [iir.bind(space, sos, chosen, band), logarithm]
            column += tangent.width(channels)
        choose = project.bind(space, np.eye(len(layout.channels))[learned["columns"]], source, chosen)
        return in_order([choose, *bands])

    def _centres(self, layout: Layout) -> list[float]:
        every = {round(n * hz, 6) for hz in self.frequencies_hz for n in range(1, self.harmonics + 1)}
        return sorted(hz for hz in every if hz < HIGHEST_SHARE_OF_RATE * layout.rate_hz)


def _few(layout: Layout) -> list[int]:
    columns = columns_to_watch(layout.channels)
    return [
        columns[n]
        for n in np.unique(np.linspace(0, len(columns) - 1, _MOST_BAND_CHANNELS).round().astype(int))
    ]


class Attended(LinearMember, Classifier):
    """The row begins with a feature for each class but rest, of which the largest wins.

    That needs no examples. With them, it learns how much those count and a threshold for each class.
    It then adds the margins of a logistic regression on the rest of the row, whose many features would
    otherwise drown the first few.
    """

    needs_examples = False

    stage: Literal["attended"] = "attended"
    penalty: float = Field(100.0, ge=1e-9, le=1e9)
    """Of that regression."""

    def check_features(self, stages: Sequence[FeatureStage]) -> None:
        if not isinstance(stages[0], Correlations):
            raise ValueError("the first feature stage must be flicker or fbcca")

    def fit(self, examples: Examples) -> Learned:
        classes, width = examples.classes, examples.features.shape[1]
        own = np.delete(np.eye(classes), [] if examples.rest is None else [examples.rest], axis=1)
        if (count := own.shape[1]) > width:
            raise TrainingError(f"attended needs a feature for each class but rest, and has {width}.")
        weights, bias = np.zeros((classes, width)), np.zeros(classes)
        weights[:, :count] = _SHARPNESS * own
        if len(np.unique(examples.labels)) == classes:
            sharpness, bias = _thresholds(
                examples.features[:, :count].astype(np.float64), own, examples.labels
            )
            weights[:, :count] = sharpness * own
            if count < width:
                others = dataclasses.replace(examples, features=examples.features[:, count:])
                added = Logistic(penalty=self.penalty, standardize=False).fit(others)
                weights[:, count:], bias = (
                    _OF_THE_OTHERS * added["weights"],
                    bias + _OF_THE_OTHERS * added["bias"],
                )
        return {"weights": weights, "bias": bias}


def _thresholds(
    rows: NDArray[np.float64], own: NDArray[np.float64], labels: NDArray[np.int64]
) -> tuple[float, NDArray[np.float64]]:
    """The likeliest factor and biases, with each class weighed alike. A weak prior keeps them finite."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    centre = rows.mean()
    scores, truths = (rows - centre) @ own.T, np.eye(len(own))[labels]
    shares, usual = truths / truths.sum(axis=0) / len(own), np.r_[_SHARPNESS, np.zeros(len(own))]

    def cost(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs, off = log_softmax(values[0] * scores + values[1:], axis=1), values - usual
        slopes = np.exp(logs) * shares.sum(axis=1, keepdims=True) - shares
        gradient = np.r_[np.vdot(slopes, scores), slopes.sum(axis=0)] + _PRIOR * off
        return -np.vdot(shares, logs) + _PRIOR * off @ off / 2, gradient

    found = minimize(cost, usual, jac=True, bounds=[(1, None)] + [(None, None)] * len(own)).x
    return float(found[0]), found[1:] - found[0] * centre * own.sum(axis=1)
