"""Recalibrates a model of brief gestures, which remembers rows of features in place of snippets."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.scores import balanced_accuracy, confusion_of
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.memory import EXAMPLES_KEY
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.recipes.recipe import GATE_KEY
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.rest_gate import RestGate, Taught
from nervelane.pipelines.training.members import answer, fit_classifiers
from nervelane.pipelines.training.remembering import kept_examples
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet

_MOST_COPIES = 5


def refitted(
    model: Model, rows: NDArray[np.float32], labels: NDArray[np.int64], backend: Backend
) -> dict[str, Learned]:
    """The classifiers' arrays and the remembered rows, after a fit to these rows beside the old ones."""
    old = model.learned[EXAMPLES_KEY]
    joined = np.r_[old["features"], rows], np.r_[old["labels"], labels].astype(np.int64)
    examples = Examples(*joined, len(model.classes), backend, 0)
    return fit_classifiers(model.recipe, examples) | {EXAMPLES_KEY: kept_examples(examples)}


def adapt_brief(
    model: Model, recordings: Sequence[Recording], data: TrainingSet, limits: NDArray[np.float32]
) -> Adaptation:
    """`data` is what the recordings hold for the model, and `limits` are the new ones of signal quality."""
    if lost := [model.channels[channel] for channel in np.flatnonzero(model.used != data.used)]:
        raise TrainingError(
            f"{listed(lost)} is faulty in only one of the recordings, and a model of brief gestures can't "
            "change its channels. Mend the electrode, or train again."
        )
    fitter, backend = Fitter(data, learned=model.learned), data.signal.backend
    rows, counts = fitter.features(), np.bincount(data.labels, minlength=len(model.classes))
    # The new day has as much say in each gesture as all the days before.
    copies = np.clip(
        np.bincount(model.learned[EXAMPLES_KEY]["labels"]) // np.maximum(counts, 1), 1, _MOST_COPIES
    )
    copies[model.rest_number] = 1

    def fit(among: NDArray[np.bool_]) -> dict[str, Learned]:
        own = np.repeat(np.arange(len(rows)), copies[data.labels] * among)
        return refitted(model, rows[own], data.labels[own], backend)

    held_out = data.repetitions == data.repetitions[data.labels != model.rest_number].max(initial=0)
    old = new = None
    words = "With one repetition, nothing can be held out to compare the models on."
    if np.any(~held_out & (data.labels != model.rest_number)):
        old, new = (
            balanced_accuracy(
                confusion_of(
                    data.labels[held_out],
                    answer(model.recipe, learned, rows[held_out], len(counts), backend).argmax(axis=1),
                    len(counts),
                )
            )
            for learned in (model.learned, fit(data.clear_of(held_out)))
        )
        words = f"On the last repetition, the old model scores {old:.1%}, and a fit without it {new:.1%}."
    marks = provenance.mark(model.input, provenance.trial_spans(recordings, data.origins))
    learned = model.learned | fit(np.ones(len(rows), bool))
    learned[QUALITY_KEY] = {"limits": limits, "used": data.used}
    learned[PROVENANCE_KEY] = provenance.joined(model.learned[PROVENANCE_KEY], marks)
    if model.gate:
        learned[GATE_KEY] = _widened(model, RestGate().signatures(model.gate, fitter.trunk), data, copies)
    absent = [name for name, count in zip(model.classes, counts, strict=True) if not count]
    is_better = old is not None and new is not None and new >= old and not absent
    return Adaptation(
        model=Model(model.blueprint, learned),
        old_model_id=model.id,
        class_windows=dict(zip(model.classes, counts.tolist(), strict=True)),
        old_accuracy=old,
        new_accuracy=new,
        held_out_windows=0 if old is None else int(held_out.sum()),
        is_better=is_better,
        comparison=f"{words} The new model is {'no worse' if is_better else 'not shown to be better'}.",
        warnings=[f"No window of {listed(absent)} was found, so it stays as it was."] * bool(absent),
    )


def _widened(
    model: Model, rows: NDArray[np.float64], data: TrainingSet, copies: NDArray[np.int64]
) -> Learned:
    """A gate for the old signatures and the new ones."""
    old, stage, own = model.gate, RestGate(), np.repeat(np.arange(len(rows)), copies[data.labels])
    trials = np.r_[np.full(len(old["labels"]), -1), data.trials[own]]
    taught = Taught(
        np.r_[old["taught"], rows[own]], np.r_[old["labels"], data.labels[own]], trials, model.rest_number
    )
    gate = stage.learn({name: old[name] for name in ("stretch", "pairs")}, taught)
    return stage.with_background(
        gate, old["others"].astype(np.float64), float(old["background_s"][0]), model.rest_number
    )
