"""Recalibrates a model on a short new recording."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import quality
from nervelane.pipelines.adaptation import transfer
from nervelane.pipelines.adaptation.background import add_background
from nervelane.pipelines.adaptation.brief import adapt_brief
from nervelane.pipelines.adaptation.centring import recentre
from nervelane.pipelines.adaptation.comparison import Comparison, compare, confusion_throughout
from nervelane.pipelines.adaptation.gate import with_old_background
from nervelane.pipelines.adaptation.labelling import label
from nervelane.pipelines.adaptation.regression import adapt_regression
from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.adaptation.retraining import (
    Retrained,
    Retrainer,
    check_remembers,
    check_trainable,
    only,
)
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.fitness import REMEDY, judge
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.memory import MEMORY_KEY
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.models.quality import widest
from nervelane.pipelines.models.weighing import WEIGHING_KEY
from nervelane.pipelines.recipes.recipe import GATE_KEY, SPEED_KEY, is_combination, recentres
from nervelane.pipelines.recordings.recording import Recording, Trial, check_several
from nervelane.pipelines.training.background import is_background, spans_of
from nervelane.pipelines.training.efforts import with_old_forces
from nervelane.pipelines.training.levels import class_means, levels_of
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.remembering import cut_snippets
from nervelane.pipelines.training.train import prepared
from nervelane.pipelines.training.training_set import TrainingSet, gather_for, refuse_unlabelled

_WORRYING_GAIN = 8.0
_NEW_SHARE = 0.75  # Of a class's level: half of the windows are new, and the others have moved halfway.
_MARGIN = 0.01
_MARGIN_WITHIN_TRIALS = 0.03
_MARGIN_WITHOUT_LABELS = 0.05


def adapt(
    model: Model,
    recordings: Sequence[Recording],
    *,
    labels: bool = True,
    settle_s: float = 0.0,
    backend: str = "auto",
    progress: Progress | None = None,
    background: Sequence[Recording] = (),
) -> Adaptation:
    """A new model from what `model` remembers and from the recordings, in which one repetition will do.

    `background` is everyday activity, which must command nothing. With it, there may be no recordings.
    With `labels=False` the recordings' labels are ignored. It raises `TrainingError` where it declines,
    as it does if the new model would be unfit to go live.
    """
    progress = progress or silent
    progress(0.0, "reading")
    refuse_unlabelled(model.recipe)
    if not background or recordings:
        check_several(recordings)
    spans = spans_of(recordings if labels and model.has_gate else (), background)
    has_gestures = any(not is_background(name) for each in recordings for name in each.classes or [""])
    if spans and not (has_gestures or (recordings and not labels)):
        found = add_background(model, spans, backend)
    else:
        found = _recalibrated(model, recordings, labels, settle_s, backend, progress)
        if spans:
            added = add_background(found.model, spans, backend)
            found = dataclasses.replace(found, model=added.model, warnings=found.warnings + added.warnings)
    progress(1.0, "done")
    return found


def _recalibrated(
    old: Model,
    recordings: Sequence[Recording],
    labels: bool,
    settle_s: float,
    backend: str,
    progress: Progress,
) -> Adaptation:
    if not labels and recentres(old.recipe) and not old.has_gate:
        return recentre(old, recordings, backend, is_use=False)
    if transfer.takes(old):
        if not labels:
            raise TrainingError(
                "This model can't be recalibrated without labels. Record some trials of each class."
            )
        check_trainable(old)
        recordings = _as_trials(old, prepared(old.recipe, recordings), labels=True)
        return transfer.transfer(old, recordings, settle_s, backend)
    check_remembers(model := old.with_own_gate())
    if not labels and (model.recipe.brief or model.recipe.regressors):
        what = "Brief gestures" if model.recipe.brief else "A regression"
        remedy = "Cue each one twice." if model.recipe.brief else "Record its targets."
        raise TrainingError(f"{what} can't be recalibrated without labels. {remedy}")
    recordings = prepared(model.recipe, recordings)
    if model.recipe.regressors:
        with get_backend(backend).batch():
            return dataclasses.replace(
                adapt_regression(model, recordings, settle_s, backend), old_model_id=old.id
            )
    recordings = _as_trials(model, recordings, labels=labels)
    raw = gather_for(
        model.blueprint.model_copy(update={"controls": ()}), "The model", recordings, settle_s, 0, backend
    )
    faulty = _check_data(model, raw, labels=labels)
    with get_backend(backend).batch():
        limits = fit_limits(raw.in_trials(np.zeros(len(raw.labels), bool)), raw.used)
        if model.recipe.brief:
            return adapt_brief(model, recordings, raw, widest(model.limits, limits))
        retrainer = Retrainer(model, raw)
        progress(0.1, "matching")
        truths = raw.labels if labels else label(retrainer)
        progress(0.3, "comparing")
        scores = compare(retrainer, truths)
        # One gesture that was let go early fails on its last third, so the other thirds get a say.
        if judge(model.classes, scores.confusion).unfit and (
            unfit := judge(model.classes, confusion_throughout(retrainer, truths)).unfit
        ):
            raise TrainingError(f"{unfit} {REMEDY}")
        mixed_up = [model.classes[number] for number in retrainer.traded_classes(truths)] if labels else []
        progress(0.6, "fitting")
        retrained = retrainer.fit(truths, guards=True)
        marks = provenance.mark(model.input, provenance.trial_spans(recordings, raw.origins))
        learned = retrained.learned | {
            QUALITY_KEY: {"limits": _joined_limits(model, retrained, limits), "used": raw.used},
            PROVENANCE_KEY: provenance.joined(model.learned[PROVENANCE_KEY], marks),
            WEIGHING_KEY: model.learned[WEIGHING_KEY],
            MEMORY_KEY: _memory(retrainer, raw, truths, retrained, is_true=labels),
        }
        moved = retrained.alignment
        sources, gains = moved.turn.sources(len(model.channels)), (moved.expected - moved.turned).mean(axis=0)
        if model.recipe.forces:
            learned[SPEED_KEY] = with_old_forces(learned[SPEED_KEY], model.learned[SPEED_KEY], sources, gains)
        if model.gate:
            learned[GATE_KEY] = with_old_background(
                learned[GATE_KEY], model.gate, sources, gains, model.rest_number
            )

    counts = {name: int((truths == number).sum()) for number, name in enumerate(model.classes)}
    absent = [name for name, count in counts.items() if not (count or is_combination(model.recipe, name))]
    given = {name for recording in recordings for name in recording.classes} if labels else set()
    strangers = sorted(name for name in given.difference(counts) if not is_background(name))
    notes = (
        (absent, "No window of {} was found, so the comparison can't speak for the new model."),
        (strangers, "The model has no class {}, so those windows were left out."),
        (faulty, "The channel {} is flat or faulty in the recording, so the new model does without it."),
        (mixed_up, "The gestures {} seem mixed up: each is like another of them, as the old model knew it."),
    )
    warnings = [text.format(listed(names)) for names, text in notes if names]
    gain = float(np.exp(np.median(retrained.alignment.expected - retrained.alignment.turned) / 2))
    if not 1 / _WORRYING_GAIN < gain < _WORRYING_GAIN:
        warnings.append(
            f"The signal is {gain:.2g} times as large as in training. Check its unit, and --unit."
        )
    is_better, verdict = _judge(scores, labels=labels, complete=not (absent or mixed_up))
    turn, channels = retrained.alignment.turn, len(model.channels)
    return Adaptation(
        model=Model(model.blueprint, learned),
        old_model_id=old.id,
        labels=labels,
        rotation=turn.places - channels * (turn.places > channels / 2),
        flipped=turn.flipped,
        class_windows=counts,
        old_accuracy=scores.old,
        new_accuracy=scores.new,
        held_out_windows=scores.windows,
        is_better=is_better,
        comparison=verdict,
        mixed_up=mixed_up,
        warnings=warnings,
    )


def _judge(scores: Comparison, *, labels: bool, complete: bool) -> tuple[bool, str]:
    """The more the comparison flatters the new fit, the more that must win by."""
    margin = _MARGIN
    sentences = [
        f"On {scores.windows} held-out windows, the old model scores {scores.old:.1%}, "
        f"and a new fit made without them {scores.new:.1%}."
    ]
    if not scores.whole_trials:
        margin = _MARGIN_WITHIN_TRIALS
        sentences.append("Some are from the ends of trials that it learned from, which flatters it.")
    if not labels:
        margin = _MARGIN_WITHOUT_LABELS
        sentences.append("Their labels are model-made, so these are no true accuracies.")
    is_better = complete and scores.new >= scores.old + margin
    sentences.append(f"The new model is {'better' if is_better else 'not shown to be better'}.")
    return is_better, " ".join(sentences)


def _as_trials(model: Model, recordings: Sequence[Recording], *, labels: bool) -> Sequence[Recording]:
    if not labels:  # Each segment becomes one trial, so nothing further on can see a label or a repetition.
        return [
            dataclasses.replace(
                each, trials=tuple(Trial(*span, model.classes[0], 0) for span in each.segments)
            )
            for each in recordings
        ]
    if not any(each.trials for each in recordings):
        raise TrainingError(
            f"{recordings[0].name} has no labels. Name the column that holds them with --label-column, "
            "or adapt with --no-labels."
        )
    return recordings


def _check_data(model: Model, raw: TrainingSet, *, labels: bool) -> list[str]:
    """Returns the channels that the old model uses, and the new one can't."""
    faulty = [model.channels[channel] for channel in np.flatnonzero(model.used & ~raw.used)]
    if 2 * len(faulty) > model.used.sum():
        raise TrainingError(
            f"Most channels are flat or faulty in the recording: {listed(faulty)}. "
            "Mend them, and record again."
        )
    if faulty and not labels:
        raise TrainingError(
            f"The channel {listed(faulty)} is flat or faulty in the recording, so its gestures can't be "
            "recognised. Mend the electrode, or adapt with labels."
        )
    if not len(raw.labels):
        raise TrainingError(
            f"There is no whole window of {listed(model.classes)}. Check the labels, and --settle."
        )
    return faulty


def _joined_limits(model: Model, retrained: Retrained, new: NDArray[np.float32]) -> NDArray[np.float32]:
    """Wide enough for both, since a short recording doesn't reach the extremes that a long one did."""
    alignment, own = retrained.alignment, model.limits
    old = own[:, alignment.turn.sources(len(model.channels))]
    # A dead electrode turns with the armband, and no live one may inherit its freedom from checks.
    old = np.where(old[quality.LOW_LEVEL] == 0, new, old)
    gains = np.exp((alignment.expected - alignment.turned).mean(axis=0) / 2)
    old[[quality.LEVEL, quality.LOW_LEVEL]] *= gains
    return widest(old, new)


def _memory(
    retrainer: Retrainer, raw: TrainingSet, labels: NDArray[np.int64], retrained: Retrained, *, is_true: bool
) -> Learned:
    """Snippets are kept only with true labels, so that a wrong guess doesn't outlive the next adaptation."""
    model, known, alignment = retrainer.model, labels >= 0, retrained.alignment
    old, classes, snippets = model.learned[MEMORY_KEY], len(model.classes), retrained.snippets
    if is_true:
        new = only(retrainer.data, labels, known)
        snippets = snippets.joined(cut_snippets(new, new.signal, snippets.signal.shape[1]), classes)
    sources = alignment.turn.sources(len(model.channels))
    levels, seen = old["levels"][:, sources] + alignment.expected - alignment.turned, np.unique(labels[known])
    rows = levels_of(raw.signal)[known]
    squares = class_means((rows - levels[labels[known]]) ** 2, labels[known], classes)[seen]
    levels[seen] += _NEW_SHARE * (class_means(rows, labels[known], classes) - levels)[seen]
    # The model now spans two days, and one repetition's levels are unsure, so drift is judged more widely.
    spread = np.maximum(old["spread"][sources], np.sqrt(squares.mean(axis=0)))
    return {**snippets.arrays, "levels": levels, "spread": spread}
