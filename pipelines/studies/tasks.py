"""A study's two kinds of task: a person's features, and one candidate's scores on them."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from nervelane.kernels.backend import get_backend
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.linear import Lda
from nervelane.pipelines.studies.plan import StudyFile
from nervelane.pipelines.training import folds
from nervelane.pipelines.training.classifiers import classify, fit_classifiers
from nervelane.pipelines.training.material import gather
from nervelane.pipelines.training.scores import score
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.workers.guarded import guarded


def in_memory(recording: Recording) -> Recording:
    """A recording that holds its samples, and so can be sent to another machine."""
    samples = np.concatenate(list(recording.blocks()))
    reads = {
        "read": functools.partial(_cut, samples),
        "read_targets": functools.partial(_cut, samples[:, :0]),
    }
    return dataclasses.replace(recording, targets=(), **reads)  # type: ignore[arg-type]


def front_end(recipe: Recipe) -> Recipe:
    """All of a recipe that its features depend on."""
    return recipe.model_copy(
        update={"description": "", "classifiers": (Lda(),), "smote": None, "speed": None}
    )


def extract(recipe: Recipe, recordings: Sequence[Recording], study: StudyFile, backend: str) -> bytes:
    """The windows' features, labels and folds, as safetensors.

    Features that depend on a fit, such as ICA or a tangent space, come once for each fold, fitted without it.
    """
    with _steady(backend):
        material = gather(
            recipe,
            recordings,
            classes=study.classes,
            settle_s=study.settle_s,
            seed=study.seed,
            backend=backend,
        )
        folds.refuse_copies(recordings)
        split = folds.split(material, study.by, study.folds)
        about = {"classes": len(material.blueprint.classes), "folds": split.names}
        arrays: dict[str, NDArray[Any]] = {"labels": material.labels, "trials": material.trials}
        arrays["folds"] = split.of_window
        arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        is_fitted = True
        for fold in range(len(split.names)):
            fitter = Fitter(material, split.of_window == fold)
            arrays[f"training.{fold}"] = fitter.training
            if is_fitted:
                arrays[f"features.{fold}"] = fitter.features()
                stages = recipes.stages(material.blueprint.recipe)
                is_fitted = any(fitter.learned.get(key) and not isinstance(s, Filter) for key, s in stages)
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def assess(recipe: Recipe, extracted: bytes, seed: int, backend: str) -> bytes:
    """Each fold's scores, as JSON."""
    arrays, hardware, rows = safetensors.numpy.load(extracted), get_backend(backend), []
    about, labels = json.loads(arrays["about"].tobytes()), arrays["labels"]
    with _steady(backend):
        for fold, name in enumerate(about["folds"]):
            features = arrays.get(f"features.{fold}", arrays["features.0"])
            training, tested = arrays[f"training.{fold}"], arrays["folds"] == fold
            examples = Examples(features[training], labels[training], about["classes"], hardware, seed)
            probabilities = classify(
                recipe, fit_classifiers(recipe, examples), features[tested], about["classes"], hardware
            )
            scores = score(labels[tested], probabilities, arrays["trials"][tested])
            rows.append(
                {
                    "held_out": name,
                    "balanced_accuracy": scores.balanced_accuracy,
                    "trial_accuracy": scores.trial_accuracy,
                    "trials": int(scores.class_trials.sum()),
                    "right": np.diag(scores.confusion).tolist(),
                    "windows": scores.confusion.sum(axis=1).tolist(),
                }
            )
    return json.dumps(rows).encode()


@contextlib.contextmanager
def _steady(backend: str) -> Iterator[None]:
    """BLAS rounds differently with another count of threads, and the table must not depend on the worker."""
    import scipy.linalg  # noqa: F401 (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with guarded(backend), threadpool_limits(1, "blas"):
        yield


def _cut(samples: NDArray[Any], start: int, stop: int) -> NDArray[Any]:
    return samples[start:stop]
