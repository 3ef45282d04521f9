"""Moves a model's tangent spaces to a new person or session, from signal without labels."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.models.quality import widest
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recordings.recording import Recording, Trial
from nervelane.pipelines.training.members import answer
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import Mask, TrainingSet, gather_for

_LEAST_S = 30.0
_LEAST_SOUND_SHARE = 0.8
_ROUNDS = 3
_PLAINLY_MEANT = 1.0
"""A window with so many nats of evidence for a choice is no rest."""
_LEAST_MOVE = 0.05
"""Of the reference, as the root mean square of the change in log power along its axes."""


def recentre(model: Model, recordings: Sequence[Recording], backend: str, *, is_use: bool) -> Adaptation:
    """With a rest class, all but what is plainly a choice is taken for rest. Else the classes must be even.

    A choice that is taken for rest makes selections rarer, and never adds one. From use, the limits of
    signal quality stay as they are.
    """
    whole = [
        dataclasses.replace(each, trials=tuple(Trial(*span, model.classes[0], 0) for span in each.segments))
        for each in recordings
    ]
    data = gather_for(model.blueprint, "The model", whole, 0, 0, backend)
    _check(model, data, sum(each.samples for each in recordings))
    data.signal.silence(~model.used)
    parts = [part for part in recipes.feature_parts(model.recipe, model.layout) if part.is_recentred]
    fitter, quiet = Fitter(data, learned=model.learned), np.ones(len(data.labels), bool)
    with data.signal.backend.batch():
        signals = [fitter.signal_of(part.path, fitter.trunk) for part in parts]
        for done in range(1 if model.rest is None else _ROUNDS):
            quiet = _quiet(model, fitter) if done else quiet
            for part, signal in zip(parts, signals, strict=True):
                fitter.learned[part.key] = part.stage.fit(signal.among(quiet))
        if not is_use:
            limits = fit_limits(data.in_trials(np.zeros(len(quiet), bool)), model.used)
            fitter.learned[QUALITY_KEY] = {"limits": widest(model.limits, limits), "used": model.used}
    ratios = [
        model.learned[p.key]["whitener"] @ np.linalg.inv(fitter.learned[p.key]["whitener"]) for p in parts
    ]
    changes = np.concatenate([2 * np.log(np.linalg.svd(ratio, compute_uv=False)) for ratio in ratios])
    move = float(np.sqrt(np.mean(changes**2)))
    return Adaptation(
        model=Model(model.blueprint, fitter.learned),
        old_model_id=model.id,
        labels=False,
        class_windows={},
        old_accuracy=None,
        new_accuracy=None,
        held_out_windows=0,
        is_better=move >= _LEAST_MOVE,
        comparison=f"The signal's centre has moved by {move:.2f} in log power. "
        + ("The new model is centred on it." if move >= _LEAST_MOVE else "That is too little to matter."),
    )


def _check(model: Model, data: TrainingSet, samples: int) -> None:
    if faulty := [model.channels[channel] for channel in np.flatnonzero(model.used & ~data.used)]:
        raise TrainingError(
            f"{listed(faulty)} is flat or faulty in the recording. Mend it, and record again."
        )
    if samples < _LEAST_S * model.rate_hz:
        raise TrainingError(f"To find the signal's centre takes {_LEAST_S:g} s of it. Record more.")
    if not len(data.labels) or (data.sound is not None and data.sound.mean() < _LEAST_SOUND_SHARE):
        raise TrainingError("Much of the signal is faulty. Check the electrodes, and record again.")


def _quiet(model: Model, fitter: Fitter) -> Mask:
    rows, backend = fitter.features(), fitter.trunk.backend
    answers = answer(model.recipe, fitter.learned, rows, len(model.classes), backend)
    strongest = np.array([max(model.weighing.evidence(row)) for row in answers])
    # Half of the windows always count, so that the centre can't run away to a few.
    least = max(_PLAINLY_MEANT * model.layout.hop / model.layout.window, float(np.median(strongest)))
    return np.asarray(strongest <= least)
