"""How far the live signal has moved from what the model learned on."""

import numpy as np
from typing_extensions import TypedDict

from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.models.memory import MEMORY_KEY
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.models.quality import log_power

DUE_ABOVE = 0.6

_FADING = 1 - 1 / 720  # At four looks a second, a look fades in three minutes.
_LEAST_LOOKS = 8
_HALF_SAY_LOOKS = 10
_LEAST_CLASSES = 2
_LEAST_LOOKS_IN_ALL = 80


class DriftStatus(TypedDict):
    """How far the signal has moved."""

    score: float | None
    """In deviations of a window's level. Null until there is enough to go on."""
    due: bool
    """Whether it is time to recalibrate."""


class Drift:
    """Compares the channels' levels in each predicted class with that class's in training.

    It reads what the quality check has left in host memory, so a hop does no work for it.
    """

    def __init__(self) -> None:
        self._model: Model | None = None
        self._latest: str | None = None
        self._looks, self._sums = np.zeros(0), np.zeros((0, 0))

    def look(self, pipeline: Pipeline, decision: Decision) -> None:
        """Take in the pipeline's latest decision. Call it four times a second."""
        model = pipeline.decoder.model
        if model is not self._model:
            self._model, self._latest = model, None
            self._looks = np.zeros(len(model.classes))
            self._sums = np.zeros((len(model.classes), len(model.channels)))
        # A window in a change of gesture is like neither, and a broken electrode is no drift.
        is_sound = decision.state != "warming_up" and not any(fault.matters for fault in pipeline.faults)
        before, self._latest = self._latest, decision.prediction if is_sound else None
        if before is None or before != self._latest or not model.learned[MEMORY_KEY]:
            return
        levels = log_power(pipeline.decoder.quality.levels)
        if np.isfinite(levels).all():
            number = model.classes.index(before)
            self._looks *= _FADING
            self._sums *= _FADING
            self._looks[number] += 1
            self._sums[number] += levels

    def describe(self) -> DriftStatus:
        """Of the latest minutes."""
        seen = self._looks >= _LEAST_LOOKS
        if self._model is None or seen.sum() < _LEAST_CLASSES or self._looks.sum() < _LEAST_LOOKS_IN_ALL:
            return {"score": None, "due": False}
        memory, looks = self._model.learned[MEMORY_KEY], self._looks[seen]
        shifts = (self._sums[seen] / looks[:, None] - memory["levels"][seen]) / memory["spread"]
        distances = np.sqrt((shifts**2).mean(axis=1))
        score = round(float(np.average(distances, weights=looks / (looks + _HALF_SAY_LOOKS))), 2)
        return {"score": score, "due": score > DUE_ABOVE}
