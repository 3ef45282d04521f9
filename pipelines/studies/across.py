"""A study's task that leaves a whole person or session out, and may adapt to the start of it."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nervelane.pipelines.adaptation.adapt import adapt
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.evaluation.evaluate import evaluate
from nervelane.pipelines.evaluation.folds import refuse_copies
from nervelane.pipelines.evaluation.regression import RegressionScore
from nervelane.pipelines.evaluation.tally import Evaluation
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.studies.plan import StudySettings
from nervelane.pipelines.studies.tasks import command_figures, mean_figures, steady
from nervelane.pipelines.training.train import prepared, train


class Material(NamedTuple):
    """Of one person, or of several."""

    recordings: Sequence[Recording]
    background: Sequence[Recording]


def leave_out(recipe: Recipe, own: Material, others: Material, study: StudySettings, backend: str) -> bytes:
    """The scores of each of the person's files as `folds`, and the mean figures about `commands`, as JSON."""
    with steady(backend):
        refuse_copies([*own.recordings, *others.recordings])
        if study.by == "person":
            splits = [(others, own)]
        elif len(own.recordings) < 2:
            raise TrainingError("Leaving a session out takes two files or more, one for each session.")
        else:
            rests = ([each for each in own.recordings if each is not one] for one in own.recordings)
            splits = [
                (Material(rest, ()), Material([one], ()))
                for rest, one in zip(rests, own.recordings, strict=True)
            ]
        rows = [row for learned, tested in splits for row in _scored(recipe, learned, tested, study, backend)]
    folds, commands = zip(*rows, strict=True)
    return json.dumps({"folds": _in_one_order(folds), "commands": mean_figures(commands)}).encode()


def _scored(
    recipe: Recipe, learned: Material, tested: Material, study: StudySettings, backend: str
) -> list[tuple[dict[str, Any], dict[str, float | None]]]:
    options = study.model_dump(include={"classes", "rest", "settle_s", "seed"})
    model = train(recipe, learned.recordings, background=learned.background, backend=backend, **options)
    recordings, facts = list(prepared(recipe, tested.recordings)), {}
    if study.adapt is not None:
        start, recordings[0] = _parted(recordings[0], model, study.adapt.repetitions)
        recordings = [each for each in recordings if each.trials]
        if not recordings:
            raise TrainingError(f"{start.name} has no trial left to score. Adapt on fewer repetitions.")
        try:
            given: dict[str, Any] = {"labels": study.adapt.labels, "settle_s": study.settle_s}
            model, facts = adapt(model, [start], **given, backend=backend).model, {"not_adapted_because": ""}
        except TrainingError as error:  # A user would be left with the old model too.
            facts = {"not_adapted_because": str(error)}
    rows = []
    for number, recording in enumerate(recordings):
        background = () if number else tested.background
        found = evaluate(model, [recording], settle_s=study.settle_s, background=background, backend=backend)
        assert isinstance(found, Evaluation | RegressionScore)
        if isinstance(found, RegressionScore) and found.r2 is None:
            raise TrainingError(f"No target varies in {recording.name}.")
        scores = {name: value for name in _SCORES if (value := getattr(found, name, None)) is not None}
        rows.append(({"held_out": recording.name, **scores, **facts}, command_figures(found)))
    return rows


_SCORES = ("r2", "balanced_accuracy", "trial_accuracy", "trials", "windows", "confusion", "classes")


def _parted(recording: Recording, model: Model, repetitions: int) -> tuple[Recording, Recording]:
    """Its signal until every class has had so many trials, and the whole with only the trials after that."""
    last = 0
    for label in model.classes:
        if own := [trial for trial in recording.trials if trial.label == label][:repetitions]:
            usual = model.layout.trial or model.layout.window + model.layout.hop
            last = max(last, own[-1].stop if own[-1].stop > own[-1].start else own[-1].start + usual)
    last = min(last or recording.samples, recording.samples)
    breaks = tuple(at for at in recording.breaks if at < last)
    early = tuple(trial._replace(stop=min(trial.stop, last)) for trial in recording.trials_between(0, last))
    return (
        dataclasses.replace(recording, samples=last, trials=early, breaks=breaks),
        dataclasses.replace(recording, trials=recording.trials_between(last, recording.samples)),
    )


def _in_one_order(folds: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each fold's model may have its classes in another order, or lack one, and the counts are added up."""
    every = sorted({name for fold in folds for name in fold.get("classes", ())})
    for fold in folds if every else ():
        places, counts = [every.index(name) for name in fold.pop("classes")], np.zeros((len(every),) * 2, int)
        counts[np.ix_(places, places)] = fold["confusion"]
        fold["confusion"] = counts.tolist()
    return list(folds)
