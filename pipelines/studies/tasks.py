"""A study's kinds of task: a person's features, one candidate's scores on them, and its commands."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, get_backend
from nervelane.pipelines.common.controls import Control
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.evaluation import folds
from nervelane.pipelines.evaluation.cross_validate import cross_validate
from nervelane.pipelines.evaluation.regression import Estimates
from nervelane.pipelines.evaluation.scores import score
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.linear import Lda
from nervelane.pipelines.stages.regressors import Ridge
from nervelane.pipelines.studies.plan import StudySettings
from nervelane.pipelines.training.members import answer, fit_classifiers, fit_regressors
from nervelane.pipelines.training.targets import as_shares, as_values
from nervelane.pipelines.training.train import Fitter, prepared
from nervelane.pipelines.training.training_set import Mask, gather
from nervelane.pipelines.workers.guarded import guarded

_Arrays = dict[str, NDArray[Any]]

SHARED_KEYS = {"classes", "rest", "settle_s", "by", "folds", "seed"}
"""Those of a study that every task depends on."""
COMMANDS = {
    "false_starts_per_hour": ("False starts an hour", ".1f"),
    "false_activations_per_minute": ("At rest, a minute", ".1f"),
    "untaught_share": ("Untaught, let through", ".1%"),
    "wrong_share": ("Wrong", ".1%"),
    "missed_share": ("Missed", ".1%"),
    "time_to_command_ms": ("To a command, ms", ".0f"),
    "selection_accuracy": ("Selections right", ".1%"),
    "selections_per_minute": ("Selections a minute", ".1f"),
    "bits_per_minute": ("Bits a minute", ".1f"),
    "false_selections_per_minute": ("False selections a minute", ".2f"),
}
"""The figures about commands, each with its heading and format."""


def in_memory(recording: Recording) -> Recording:
    """A recording that holds its samples, and so can be sent to another machine."""
    samples = np.concatenate(list(recording.blocks()))
    targets = np.array(recording.read_targets(0, recording.samples))
    read, read_targets = (functools.partial(_cut, each) for each in (samples, targets))
    return dataclasses.replace(recording, read=read, read_targets=read_targets)


def front_end(recipe: Recipe) -> Recipe:
    """All of a recipe that its features depend on."""
    members = {"regressors": (Ridge(),)} if recipe.regressors else {"classifiers": (Lda(),)}
    return recipe.model_copy(
        update={"description": "", "smote": None, "speed": None, "selects": False, **members}
    )


def extract(recipe: Recipe, recordings: Sequence[Recording], study: StudySettings, backend: str) -> bytes:
    """The windows' features, labels and folds, as safetensors.

    Features that depend on a fit, such as ICA or a tangent space, come once for each fold, fitted without it.
    """
    with steady(backend):
        options = study.model_dump(include={"classes", "rest", "settle_s", "seed"})
        data = gather(recipe, prepared(recipe, recordings), **options, backend=backend)
        folds.refuse_copies(recordings)
        split = folds.split(data, study.grouping, study.folds)
        controls = [control.model_dump() for control in data.blueprint.controls]
        about: dict[str, Any] = {
            "classes": len(data.blueprint.classes),
            "controls": controls,
            "folds": split.names,
        }
        about["rest"] = data.signal.rest
        arrays: _Arrays = {"labels": data.labels, "trials": data.trials, "folds": split.of_window}
        if data.values is not None:
            arrays |= {"values": data.values, "runs": data.runs, "samples": data.samples}
        arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        is_fitted = True
        for fold in range(len(split.names)):
            fitter = Fitter(data, split.of_window == fold)
            arrays[f"training.{fold}"] = fitter.training
            if is_fitted:
                arrays[f"features.{fold}"] = fitter.features()
                stages = recipes.stages(data.blueprint.recipe)
                is_fitted = any(fitter.learned.get(key) and not isinstance(s, Filter) for key, s in stages)
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def assess(recipe: Recipe, extracted: bytes, seed: int, backend: str) -> bytes:
    """Each fold's scores, as JSON."""
    arrays = safetensors.numpy.load(extracted)
    about, work = json.loads(arrays["about"].tobytes()), _regress if recipe.regressors else _classify
    with steady(backend):
        return json.dumps(work(recipe, arrays, about, get_backend(backend), seed)).encode()


def count_commands(
    recipe: Recipe,
    recordings: Sequence[Recording],
    background: Sequence[Recording],
    study: StudySettings,
    backend: str,
) -> bytes:
    """What a wearer would feel under the default policy, as JSON. It takes the whole model of each fold."""
    options = study.model_dump(include=SHARED_KEYS)
    with steady(backend):
        found = cross_validate(recipe, recordings, background=background, backend=backend, **options)
    return json.dumps(command_figures(found)).encode()


def command_figures(result: object) -> dict[str, float | None]:
    """Those of `COMMANDS`, from any kind of score."""
    found = dict(vars(result))
    found["missed_share"] = found["missed_gestures"] / found["gestures"] if found.get("gestures") else None
    if selections := found.get("selections"):
        found |= vars(selections) | {"selection_accuracy": selections.accuracy}
    return {name: found.get(name) for name in COMMANDS}


def mean_figures(each: Sequence[Mapping[str, float | None]]) -> dict[str, float | None]:
    """The mean of each of those, over those who have it."""
    values = {name: [value for own in each if (value := own.get(name)) is not None] for name in COMMANDS}
    return {name: float(np.mean(own)) if own else None for name, own in values.items()}


def _each_fold(arrays: _Arrays, count: int) -> Iterator[tuple[NDArray[np.float32], Mask, Mask]]:
    """The features, the windows to learn from, and those to test."""
    for fold in range(count):
        features = arrays.get(f"features.{fold}", arrays["features.0"])
        yield features, arrays[f"training.{fold}"], arrays["folds"] == fold


def _classify(
    recipe: Recipe, arrays: _Arrays, about: Any, backend: Backend, seed: int
) -> list[dict[str, Any]]:
    labels, classes, names, rows = arrays["labels"], about["classes"], about["folds"], []
    for name, (features, training, tested) in zip(names, _each_fold(arrays, len(names)), strict=True):
        examples = Examples(features[training], labels[training], classes, backend, seed, about["rest"])
        learned = fit_classifiers(recipe, examples)
        probabilities = answer(recipe, learned, features[tested], classes, backend)
        scores = score(labels[tested], probabilities, arrays["trials"][tested])
        rows.append(
            {
                "held_out": name,
                "balanced_accuracy": scores.balanced_accuracy,
                "trial_accuracy": scores.trial_accuracy,
                "trials": int(scores.class_trials.sum()),
                "windows": int(tested.sum()),
                "confusion": scores.confusion.tolist(),
            }
        )
    return rows


def _regress(
    recipe: Recipe, arrays: _Arrays, about: Any, backend: Backend, seed: int
) -> list[dict[str, Any]]:
    controls, truth = [Control.model_validate(each) for each in about["controls"]], arrays["values"]
    shares, found = as_shares(truth, controls), np.zeros_like(truth)
    for features, training, tested in _each_fold(arrays, len(about["folds"])):
        learned = fit_regressors(recipe, features[training], shares[training], backend, seed)
        found[tested] = as_values(answer(recipe, learned, features[tested], len(controls), backend), controls)
    estimates = Estimates([each.name for each in controls], arrays["runs"], arrays["samples"], truth, found)
    if estimates.score().r2 is None:
        raise TrainingError("No target varies in the windows that are scored.")
    return estimates.fold_scores(arrays["folds"], about["folds"])


@contextlib.contextmanager
def steady(backend: str) -> Iterator[None]:
    """BLAS rounds differently with another count of threads, and the table must not depend on the worker."""
    import scipy.linalg  # noqa: F401 (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with guarded(backend), threadpool_limits(1, "blas"):
        yield


def _cut(samples: NDArray[Any], start: int, stop: int) -> NDArray[Any]:
    return samples[start:stop]
