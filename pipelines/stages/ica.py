"""Removes eye artifacts with FastICA. Live, that is one matrix."""

import re
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels import fastica, project
from nervelane.kernels.backend import Array, Step
from nervelane.kernels.workspace import Workspace
from nervelane.pipelines.channels.names import key
from nervelane.pipelines.settings import Text
from nervelane.pipelines.stages.base import Layout, Learned, Shapes, SignalStage
from nervelane.pipelines.stages.reference import columns_of

if TYPE_CHECKING:
    from nervelane.pipelines.training.signal import TrainingSignal

_EOG = re.compile(r".*eog.*")
_FRONTAL = re.compile(r"(eeg-?)?(fp[12z]|af[3478z])(?!\d).*")
_EYE_BAND_HZ = (1.0, 10.0)
_MOST_FIT_VALUES = 1 << 24
_LEAST_SHARE_OF_PEAK = 0.8


class Ica(SignalStage):
    """Subtracts the independent components that follow the eyes."""

    stage: Literal["ica"] = "ica"
    eye_channels: tuple[Text, ...] = ()
    """Channels that see the eyes. By default the EOG channels and the most frontal ones."""
    eye_threshold: float = Field(0.6, gt=0, le=1)
    """The least correlation with an eye channel, at 1-10 Hz, for a component to be removed."""
    most_removed: int = Field(2, ge=0, le=64)
    max_iterations: int = Field(200, ge=1, le=10_000)

    def check(self, layout: Layout) -> None:
        self._eye_columns(layout)
        if layout.rate_hz <= 2 * _EYE_BAND_HZ[1]:
            raise ValueError(f"it needs a rate above {2 * _EYE_BAND_HZ[1]:g} Hz")

    def shapes(self, layout: Layout) -> Shapes:
        channels = len(layout.channels)
        return {
            "unmixing": (np.float64, ("rank", channels)),
            "mixing": (np.float64, (channels, "rank")),
            "eye_score": (np.float64, ("rank",)),
            "removed": (np.bool_, ("rank",)),
            "iterations": (np.int64, (1,)),
            "converged": (np.bool_, (1,)),
        }

    def fit(self, signal: "TrainingSignal") -> Learned:
        # Drift isn't made of fixed sources, so the fit sees a high-passed copy.
        samples = _band(signal, _EYE_BAND_HZ[0], "highpass")
        found = fastica.decompose(
            signal.backend, samples, seed=signal.seed, max_iterations=self.max_iterations
        )
        scores = self._eye_scores(signal, found)
        removed = np.zeros(len(scores), bool)
        removed[np.argsort(-scores)[: max(min(self.most_removed, len(scores) - 1), 0)]] = True
        return {
            "unmixing": found.unmixing,
            "mixing": found.mixing,
            "eye_score": scores,
            "removed": removed & (scores >= self.eye_threshold),
            "iterations": np.array([found.iterations], np.int64),
            "converged": np.array([found.converged]),
        }

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        if len(learned["removed"]) > len(layout.channels):
            raise ValueError("there are more components than channels")
        if max(np.abs(learned[name]).max(initial=0) for name in ("mixing", "unmixing")) > 1e15:
            raise ValueError("its matrices are implausibly large")

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        removed = learned["removed"]
        matrix = np.eye(len(layout.channels)) - learned["mixing"][:, removed] @ learned["unmixing"][removed]
        return project.bind(space, matrix, source, target)

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        eye_channels = [layout.channels[column] for column in self._eye_columns(layout)]
        facts: dict[str, Any] = {
            "components": len(learned["removed"]),
            "iterations": int(learned["iterations"][0]),
            "converged": bool(learned["converged"][0]),
            "eye_channels": eye_channels,
            "removed": [
                {"component": index, "reason": "eye", "score": round(float(learned["eye_score"][index]), 3)}
                for index in np.flatnonzero(learned["removed"]).tolist()
            ],
        }
        if not eye_channels:
            facts["warning"] = "ICA removes nothing: there is no EOG or frontal channel. Set eye_channels."
        elif not facts["converged"]:
            facts["warning"] = f"FastICA did not converge in {facts['iterations']} iterations."
        return facts

    def _eye_columns(self, layout: Layout) -> list[int]:
        if self.eye_channels:
            return columns_of(self.eye_channels, layout)
        keys = map(key, layout.channels)
        return [
            column for column, name in enumerate(keys) if _EOG.fullmatch(name) or _FRONTAL.fullmatch(name)
        ]

    def _eye_scores(self, signal: "TrainingSignal", found: fastica.Decomposition) -> NDArray[np.float64]:
        columns = self._eye_columns(signal.layout)
        if not columns:
            return np.zeros(len(found.unmixing))
        # Sources and eye channels come from one filtered copy. A phase shift between them hides the blinks.
        covariance = np.atleast_2d(np.cov(_band(signal, _EYE_BAND_HZ, "bandpass"), rowvar=False))
        cross = found.unmixing @ covariance
        spread = np.outer(np.sum(cross * found.unmixing, axis=1), np.diag(covariance)[columns])
        correlation = np.abs(cross[:, columns]) / np.sqrt(np.maximum(spread, 1e-300))
        # Without blinks, brain activity leads the frontal channels too. Its map then peaks elsewhere.
        maps = np.abs(found.mixing)
        at_the_eyes = maps[columns].max(axis=0) >= _LEAST_SHARE_OF_PEAK * maps.max(axis=0)
        return np.asarray(correlation.max(axis=1) * at_the_eyes)


def _band(signal: "TrainingSignal", edges_hz: float | tuple[float, float], kind: str) -> NDArray[np.float64]:
    """The training signal filtered without a phase shift, and thinned where it is very long."""
    from scipy.signal import butter, sosfiltfilt

    sos = butter(2, edges_hz, kind, fs=signal.layout.rate_hz, output="sos")
    stride = -(-sum(segment.size for segment in signal.segments) // _MOST_FIT_VALUES)
    pieces = [
        sosfiltfilt(sos, segment, axis=0, padlen=min(len(segment) - 1, int(signal.layout.rate_hz)))[
            ::stride
        ].copy()
        for segment in signal.segments
    ]
    return np.concatenate(pieces)
