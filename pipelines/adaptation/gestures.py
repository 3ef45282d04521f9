"""Adds, redoes or drops gestures of a model, without the others being made again."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervelane.kernels.backends import Backend, get_backend
from nervelane.pipelines.adaptation.nearness import Neighbour, neighbour_of
from nervelane.pipelines.adaptation.recall import PARTS
from nervelane.pipelines.adaptation.relearning import relearned_brief, relearned_held
from nervelane.pipelines.adaptation.retraining import check_remembers
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed, validating
from nervelane.pipelines.evaluation.fitness import judge
from nervelane.pipelines.evaluation.scores import balanced_accuracy
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.models.quality import widest
from nervelane.pipelines.recipes.recipe import keeps_rows
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.training.background import is_background
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.train import prepared
from nervelane.pipelines.training.training_set import TrainingSet, gather_for


@dataclass(frozen=True, kw_only=True)
class GestureChange:
    """A model with other gestures, and how well it tells them apart."""

    model: Model
    old_model_id: str
    accuracy: float
    """Balanced, with each third of what the model remembers held out in turn."""
    confusion: list[list[int]]
    """Of those windows, with a row for each true class."""
    neighbours: list[Neighbour]
    """For each gesture that was added or redone, the class that it is nearest to."""
    unfit: str | None
    """Why the model must not go live, or None."""
    warnings: list[str]

    def describe(self) -> dict[str, Any]:
        """All but the model, as JSON values."""
        return {name: value for name, value in vars(self).items() if name != "model"}


def change_gestures(
    model: Model,
    recordings: Sequence[Recording] = (),
    *,
    add: Sequence[str] = (),
    redo: Sequence[str] = (),
    drop: Sequence[str] = (),
    settle_s: float = 0.0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> GestureChange:
    """A new model from what `model` remembers, and from the recordings' trials of `add` and `redo`.

    What it knew of a gesture that is redone is forgotten. The electrodes must sit as the model knows them.
    """
    add, redo, drop = (list(dict.fromkeys(as_list(names))) for names in (add, redo, drop))
    progress, whole, hardware = progress or silent, model.with_own_gate(), get_backend(backend)
    progress(0.0, "reading")
    blueprint, data = _blueprint(whole, add, redo, drop), None
    if add or redo:
        recordings = prepared(model.recipe, recordings)
        data = _gathered(whole, blueprint, recordings, [*add, *redo], settle_s, hardware)
    elif recordings:
        raise TrainingError("Dropping a gesture needs no recording. Leave it out, or give --add or --redo.")
    progress(0.2, "fitting")
    # Where each of the old classes goes, or -1 for one that is forgotten.
    places = np.array([-1 if n in (*redo, *drop) else blueprint.classes.index(n) for n in model.classes])
    with hardware.batch():
        relearn = relearned_brief if model.recipe.brief else relearned_held
        learned, confusion, levels, warnings = relearn(whole, blueprint, places, data, hardware)
        learned[PROVENANCE_KEY] = model.learned[PROVENANCE_KEY]
        if data is not None:
            limits = fit_limits(data.in_trials(np.zeros(len(data.labels), bool)), model.used)
            learned[QUALITY_KEY] = {"limits": widest(model.limits, limits), "used": model.used}
            marks = provenance.mark(model.input, provenance.trial_spans(recordings, data.origins))
            learned[PROVENANCE_KEY] = provenance.joined(model.learned[PROVENANCE_KEY], marks)
    neighbours = [neighbour_of(name, blueprint, confusion, levels) for name in (*add, *redo)]
    progress(1.0, "done")
    return GestureChange(
        model=Model(blueprint, learned),
        old_model_id=model.id,
        accuracy=balanced_accuracy(confusion),
        confusion=confusion.tolist(),
        neighbours=neighbours,
        unfit=judge(blueprint.classes, confusion).unfit,
        warnings=warnings,
    )


def _blueprint(model: Model, add: list[str], redo: list[str], drop: list[str]) -> Blueprint:
    named = [*add, *redo, *drop]
    if not named or len(set(named)) < len(named):
        raise TrainingError("Name at least one gesture, and each only once, with --add, --redo or --drop.")
    if not model.classes or model.recipe.forces or (model.recipe.joints and (add or drop)):
        raise TrainingError(
            "A regression has no gestures, and those of a model with joints or forces make up its controls. "
            "Run `nervelane train` on the old and the new recordings together."
        )
    if keeps_rows(model.recipe):
        raise TrainingError(
            "A model of EEG keeps its classes. Run `nervelane train` on the old and the new recordings."
        )
    check_remembers(model)
    if known := [name for name in add if name in model.classes]:
        raise TrainingError(f"The model has {listed(known)} already. To teach it anew, use --redo.")
    if unknown := [name for name in (*redo, *drop) if name not in model.classes]:
        raise TrainingError(f"The model has no class {listed(unknown)}. It has {listed(model.classes)}.")
    if model.rest in named or any(map(is_background, add)):
        raise TrainingError("Rest and everyday activity are no gestures. `nervelane adapt` teaches them.")
    classes = (*(name for name in model.classes if name not in drop), *add)
    with validating(TrainingError, "The model can't have these classes."):
        return Blueprint(**dict(model.blueprint, classes=classes))


def _gathered(
    model: Model,
    blueprint: Blueprint,
    recordings: Sequence[Recording],
    names: list[str],
    settle_s: float,
    backend: Backend,
) -> TrainingSet:
    """The windows of these gestures, and of rest."""
    wanted = (*names, model.rest)
    own = [dataclasses.replace(r, trials=tuple(t for t in r.trials if t.label in wanted)) for r in recordings]
    labels = dict.fromkeys(label for recording in recordings for label in recording.classes)
    if absent := [name for name in names if name not in labels]:
        raise TrainingError(
            f"The recordings have no label {listed(absent)}. They have {listed(labels) or 'none'}."
        )
    data = gather_for(blueprint, "The model", own, settle_s, 0, backend.name)
    if faulty := [model.channels[channel] for channel in np.flatnonzero(model.used & ~data.used)]:
        raise TrainingError(
            f"{listed(faulty)} is flat or faulty in the recording. Mend it, and record again."
        )
    data.signal.silence(~model.used)
    counts = np.bincount(data.labels, minlength=len(blueprint.classes))
    if scarce := [name for name in names if counts[blueprint.classes.index(name)] < PARTS]:
        raise TrainingError(
            f"There are too few whole windows of {listed(scarce)}. Hold it for a few seconds."
        )
    return dataclasses.replace(data, used=model.used)
