"""Fits a model whose classes have changed, from what it remembers of the others and from new windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.pipelines.adaptation.recall import PARTS, Recall, thirds_of
from nervelane.pipelines.adaptation.retraining import Retrainer
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.evaluation.scores import confusion_of
from nervelane.pipelines.models.memory import EXAMPLES_KEY, MEMORY_KEY, Snippets, evenly, per_class
from nervelane.pipelines.models.model import Blueprint, Model
from nervelane.pipelines.recipes.recipe import GATE_KEY
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.rest_gate import RestGate, Taught
from nervelane.pipelines.training.levels import class_means, levels_of
from nervelane.pipelines.training.members import answer, fit_classifiers
from nervelane.pipelines.training.remembering import cut_snippets, kept_examples
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet

_MOST_REST_CHANGE = 1.8
"""In log power: two and a half times the amplitude."""


class Relearned(NamedTuple):
    """A new fit, and what can be said of it."""

    learned: dict[str, Learned]
    confusion: NDArray[np.int64]
    """With each third of every class held out in turn."""
    levels: NDArray[np.float64] | None
    """(classes, channels), in log power."""
    warnings: list[str]


def relearned_held(
    model: Model, blueprint: Blueprint, places: NDArray[np.int64], raw: TrainingSet | None, backend: Backend
) -> Relearned:
    """`places` has the new number of each old class, or -1. `raw` has the classes of `blueprint`."""
    memory, count, warnings = model.learned[MEMORY_KEY], len(blueprint.classes), []
    snippets = Snippets.of({**memory, "labels": places[memory["labels"]].astype(np.int32)})
    snippets = snippets.picked(snippets.labels >= 0)
    levels = np.zeros((count, len(model.channels)))
    levels[places[places >= 0]] = memory["levels"][places >= 0]
    if raw is not None:
        data, found = Retrainer(model, raw).data, class_means(levels_of(raw.signal), raw.labels, count)
        new = cut_snippets(data, data.signal, snippets.signal.shape[1])
        is_taught, rest = ~np.isin(np.arange(count), places), raw.signal.rest
        levels[is_taught] = found[is_taught]
        snippets = snippets.followed_by(new.picked(is_taught[new.labels]))
        if rest in raw.labels and abs(np.median((found - levels)[rest])) > _MOST_REST_CHANGE:
            warnings.append(
                "Rest has another size than the model knows, so the electrodes may sit otherwise too. "
                "Recalibrate first, and then change the gesture."
            )
    snippets = snippets.picked(evenly(snippets.labels, per_class(count, snippets.signal[0].size)))
    if np.bincount(snippets.labels)[~np.isin(np.arange(count), places)].min(initial=2) < 2:
        raise TrainingError(
            "The gesture is too short to both learn from and check on. Hold it for a few seconds."
        )
    recall, thirds = Recall(model, backend, blueprint), thirds_of(snippets)
    parts = (thirds == third for third in np.unique(thirds[thirds >= 0]))
    confusion = np.sum(
        [recall.confusion(snippets.picked(~own), snippets.picked(own)) for own in parts], axis=0
    )
    learned = recall.fit(snippets, guards=True)
    learned[MEMORY_KEY] = {**snippets.arrays, "levels": levels, "spread": memory["spread"]}
    return Relearned(learned, confusion, levels, warnings)


def relearned_brief(
    model: Model, blueprint: Blueprint, places: NDArray[np.int64], data: TrainingSet | None, backend: Backend
) -> Relearned:
    """The same for a model that remembers rows of features."""
    old, count, rest = (
        model.learned[EXAMPLES_KEY],
        len(blueprint.classes),
        blueprint.classes.index(model.rest),
    )
    kept = places[old["labels"]] >= 0
    rows, labels = old["features"][kept], places[old["labels"]][kept]
    if data is not None:
        fitter = Fitter(data, learned=model.learned)
        rows, labels = np.r_[rows, fitter.features()], np.r_[labels, data.labels]

    def examples(among: NDArray[np.bool_]) -> Examples:
        return Examples(rows[among], labels[among], count, backend, 0)

    thirds, confusion = np.zeros(len(labels), np.int64), np.zeros((count, count), np.int64)
    for own in (labels == label for label in range(count)):
        thirds[own] = np.arange(own.sum()) * PARTS // own.sum()
    for own in (thirds == third for third in range(PARTS)):
        answers = answer(
            model.recipe, fit_classifiers(model.recipe, examples(~own)), rows[own], count, backend
        )
        confusion += confusion_of(labels[own], answers.argmax(axis=1), count)
    whole = examples(np.ones(len(labels), bool))
    learned = model.learned | fit_classifiers(model.recipe, whole) | {EXAMPLES_KEY: kept_examples(whole)}
    if gate := model.gate:
        stage, kept = RestGate(), places[gate["labels"]] >= 0
        signatures, labels = gate["taught"][kept].astype(np.float64), places[gate["labels"]][kept]
        trials = np.full(len(labels), -1)
        if data is not None:
            signatures = np.r_[signatures, stage.signatures(gate, fitter.trunk)]
            labels, trials = np.r_[labels, data.labels], np.r_[trials, data.trials]
        view = {name: gate[name] for name in ("stretch", "pairs")}
        others, seconds = gate["others"].astype(np.float64), float(gate["background_s"][0])
        new = stage.learn(view, Taught(signatures, labels, trials, rest))
        learned[GATE_KEY] = stage.with_background(new, others, seconds, rest)
    return Relearned(learned, confusion, None, [])
