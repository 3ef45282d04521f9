"""Neurofeedback: band powers and their ratios, in dB against the same person's baseline."""

from collections.abc import Sequence
from math import log
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.ops import linear
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.channels import names
from nervelane.pipelines.common.arrays import Learned, Shapes, check_sizes
from nervelane.pipelines.common.controls import Control
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_CLASSES
from nervelane.pipelines.common.settings import Settings, Text, listed
from nervelane.pipelines.stages.band_power import BandPower
from nervelane.pipelines.stages.base import FeatureStage, Regressor

MOST_DB = 30.0

_DB = 10 / log(10)
_NEVER = 1e3
"""A log power that no signal reaches."""
_Band = tuple[NonNegativeFloat, NonNegativeFloat]


class Rhythm(Settings):
    """One control: a band's log power, as the mean over some channels."""

    name: Text
    band_hz: _Band
    over_hz: _Band | None = None
    """The band that it is divided by, for a ratio."""
    channels: tuple[Text, ...] | None = Field(None, min_length=1, max_length=MOST_CHANNELS)
    """By default, all."""


class Artifact(Settings):
    """A window is spoilt if any channel has this much more power in the band than its baseline has."""

    band_hz: _Band
    over_db: float = Field(gt=0, le=100)


class Baseline(Regressor):
    """Learns from no labels: only each feature's usual value."""

    stage: Literal["baseline"] = "baseline"
    controls: tuple[Rhythm, ...] = Field(min_length=1, max_length=MOST_CLASSES)
    artifacts: tuple[Artifact, ...] = Field((), max_length=8)

    def as_controls(self) -> tuple[Control, ...]:
        """What the model sends."""
        return tuple(
            Control(name=own.name, kind="measure", range=(-MOST_DB, MOST_DB)) for own in self.controls
        )

    def shapes(self, width: int, outputs: int) -> Shapes:
        if outputs != len(self.controls):
            raise ValueError("it needs an output for each of its controls")
        return {
            "weights": (np.float64, (outputs, width)),
            "bias": (np.float64, (outputs,)),
            "limits": (np.float64, (width,)),
        }

    def check_features(self, stages: Sequence[FeatureStage]) -> None:
        if len(stages) != 1 or not isinstance(stages[0], BandPower):
            raise ValueError("it needs the feature stage band_power, and no other")
        wanted = [band for own in self.controls for band in (own.band_hz, own.over_hz)]
        for band in (*wanted, *(own.band_hz for own in self.artifacts)):
            if band is not None and band not in stages[0].bands_hz:
                raise ValueError(f"add the band [{band[0]:g}, {band[1]:g}] to the bands_hz of band_power")

    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        raise TrainingError("A baseline learns from no labels, so it works only with train.")

    def learn(
        self,
        bands: Sequence[_Band],
        channels: Sequence[str],
        used: NDArray[np.bool_],
        rows: NDArray[np.float32],
    ) -> tuple[Learned, NDArray[np.bool_]]:
        """From (windows, bands * channels) of log power. Also says which windows had no artifact."""
        powers, is_calm = rows.reshape(len(rows), len(bands), -1), np.ones(len(rows), bool)
        # Artifacts raise the median, so it is taken again without them.
        for _ in range(3):
            limits = np.full(powers.shape[1:], _NEVER)
            for each in self.artifacts:
                band = bands.index(each.band_hz)
                limits[band, used] = np.median(powers[is_calm, band][:, used], axis=0) + each.over_db / _DB
            is_calm[:] = (powers <= limits).all(axis=(1, 2))
            if not is_calm.any():
                return {}, is_calm
        weights = np.zeros((len(self.controls), *limits.shape))
        for row, own in zip(weights, self.controls, strict=True):
            chosen = _chosen(own, channels, used)
            row[bands.index(own.band_hz)] = chosen / chosen.sum()
            if own.over_hz is not None:
                row[bands.index(own.over_hz)] -= chosen / chosen.sum()
        weights = weights.reshape(len(weights), -1) * _DB / (2 * MOST_DB)
        bias = 0.5 - np.median(rows[is_calm] @ weights.T, axis=0)
        return {"weights": weights, "bias": bias, "limits": limits.ravel()}, is_calm

    def check_learned(self, learned: Learned, width: int) -> None:
        check_sizes(learned, 1e6)
        if self.artifacts and not (learned["limits"] < _NEVER).any():
            raise ValueError("it has no limit for its artifacts")

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        return linear.bind(backend, learned["weights"], learned["bias"], features, scores, softmax=False)

    def watch(self, backend: Backend, learned: Learned, features: Array) -> tuple[Step, NDArray[np.float32]]:
        """A step that says by how much each watched feature is over its limit, and the rows that it fills."""
        columns = np.flatnonzero(learned["limits"] < _NEVER)
        picking = (columns[:, None] == np.arange(features.shape[1])).astype(np.float64)
        excesses, pinned = backend.shared((len(features), len(columns)), np.float32)
        return linear.bind(
            backend, picking, -learned["limits"][columns], features, pinned, softmax=False
        ), excesses


def _chosen(rhythm: Rhythm, channels: Sequence[str], used: NDArray[np.bool_]) -> NDArray[np.bool_]:
    keys, wanted = list(map(names.key, channels)), rhythm.channels or channels
    if missing := [name for name in wanted if names.key(name) not in keys]:
        raise TrainingError(
            f"The control {rhythm.name} needs {listed(missing)}, but the channels are {listed(channels)}."
        )
    if not (chosen := np.isin(keys, list(map(names.key, wanted))) & used).any():
        raise TrainingError(f"The control {rhythm.name} has only faulty channels. Mend {listed(wanted)}.")
    return np.asarray(chosen)
