"""Scores a model on labelled recordings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nervelane.kernels.backend import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.errors import TrainingError
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.settings import listed
from nervelane.pipelines.training.train import Progress
from nervelane.pipelines.training.windows import labelled_segments


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Accuracies are fractions, of the raw prediction before rejection and voting."""

    balanced_accuracy: float
    """The mean, over the classes that occur, of the share of their windows that were right."""
    trial_accuracy: float
    """The share of trials whose mean probabilities pick the right class."""
    classes: list[str]
    confusion: list[list[int]]
    """Windows, with a row for each true class and a column for each predicted one."""
    windows: int
    trials: int
    other_windows: dict[str, int]
    """Windows whose label the model doesn't have. They are in no other figure."""


def evaluate(
    model: Model,
    recordings: Sequence[Recording],
    *,
    settle_s: float = 0.0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Evaluation:
    """Score `model`. `settle_s` leaves out windows that start less than this long after a change of label."""
    decoder = Decoder(model, get_backend(backend), live=False)
    numbers = {label: number for number, label in enumerate(model.classes)}
    confusion = np.zeros((len(numbers), len(numbers)), np.int64)
    others: Counter[str] = Counter()
    trials_right = []
    done, total = 0, sum(recording.samples for recording in recordings)
    for recording in recordings:
        decoder.route(match(model.input, recording.offer))
        for start, stop, trial_hops in labelled_segments(recording, model.layout, settle_s):
            if progress:
                progress((done + start) / total, recording.name)
            if not trial_hops:
                continue
            probabilities = decoder.decode(recording.blocks(start, stop))
            for trial, hops in trial_hops:
                if trial.label not in numbers:
                    others[trial.label] += len(hops)
                    continue
                truth = numbers[trial.label]
                confusion[truth] += np.bincount(probabilities[hops].argmax(axis=1), minlength=len(numbers))
                trials_right.append(probabilities[hops].mean(axis=0).argmax() == truth)
        done += recording.samples

    if not trials_right:
        found = f"The labels found are {listed(others)}" if others else "No trial is as long as a window"
        raise TrainingError(
            f"There is no window to score for the model's classes {listed(model.classes)}. "
            f"{found}. Check the labels, and --settle."
        )
    totals = confusion.sum(axis=1)
    return Evaluation(
        balanced_accuracy=float(np.mean(np.diag(confusion)[totals > 0] / totals[totals > 0])),
        trial_accuracy=float(np.mean(trials_right)),
        classes=list(model.classes),
        confusion=confusion.tolist(),
        windows=int(totals.sum()),
        trials=len(trials_right),
        other_windows=dict(others),
    )
