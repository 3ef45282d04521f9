"""Adapts a model of EEG with labels. It remembers rows of features, of other sessions or other people."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.fitness import judge
from nervelane.pipelines.evaluation.scores import Scores, area_under_roc, score
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.memory import EXAMPLES_KEY, MEMORY_KEY, evenly
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.models.quality import widest
from nervelane.pipelines.models.weighing import WEIGHING_KEY
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.training.members import answer, fit_classifiers
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.remembering import kept_examples, remember
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import Mask, TrainingSet, gather_for
from nervelane.pipelines.training.weighing import fit_weighing, weighing_folds

_SAYS = (0.3, 1.0)
"""How many remembered windows may join each new one. The first stays unless another is clearly better."""
_CLEARLY = 0.02
"""In the area under the ROC curve."""
_MARGIN = 0.01

_Rows = NDArray[np.float32]


class _Way(NamedTuple):
    """One way to fit, with what it answers for new trials that it hasn't seen."""

    words: str
    fitter: Fitter
    rows: _Rows
    say: float
    answers: _Rows | None


def takes(model: Model) -> bool:
    """Whether the model adapts in this way. One that was stored with snippets alone uses those."""
    has_rows = bool(model.learned[EXAMPLES_KEY] or not model.learned[MEMORY_KEY])
    return recipes.keeps_rows(model.recipe) and has_rows and not model.has_gate


def transfer(model: Model, recordings: Sequence[Recording], settle_s: float, backend: str) -> Adaptation:
    """The held-out new trials choose how much say the remembered ones have, which may be none."""
    data = gather_for(model.blueprint, "The model", recordings, settle_s, 0, backend)
    if faulty := [model.channels[channel] for channel in np.flatnonzero(model.used & ~data.used)]:
        raise TrainingError(f"{listed(faulty)} is flat or faulty in the recording. Mend it, or train again.")
    if scarce := data.scarce_classes(every := np.ones(len(data.labels), bool)):
        raise TrainingError(
            f"There are too few whole windows of {listed(scarce)}. Check the labels, and --settle."
        )
    data.signal.silence(~model.used)
    data = dataclasses.replace(data, used=model.used)
    with data.signal.backend.batch():
        before = _scores(
            data, _answer(model, data, model.learned, Fitter(data, learned=model.learned).features())
        )
        way = _best(data, _ways(model, data))
        examples = _examples(model, data, way.rows, every, way.say)
        learned = way.fitter.learned | fit_classifiers(model.recipe, examples)
        limits = widest(model.limits, fit_limits(data.in_trials(~every), data.used))
        if model.learned[MEMORY_KEY]:
            learned[MEMORY_KEY] = remember(data, way.fitter.trunk, learned)
    marks = provenance.mark(model.input, provenance.trial_spans(recordings, data.origins))
    learned |= {
        QUALITY_KEY: {"limits": limits, "used": model.used},
        PROVENANCE_KEY: provenance.joined(model.learned[PROVENANCE_KEY], marks),
        # Rows of stages that were fitted anew don't go with the old ones.
        EXAMPLES_KEY: kept_examples(_examples(model, data, way.rows, every, np.inf if way.say else 0)),
        WEIGHING_KEY: model.learned[WEIGHING_KEY],
    }
    after, is_better, warnings = None, False, []
    words = "With one trial of a class, nothing can be held out to compare the models on."
    if way.answers is not None:
        signal, after = data.signal, _scores(data, way.answers)
        learned[WEIGHING_KEY] = fit_weighing(
            way.answers, data.labels, data.trials, signal.rest, signal.layout
        )
        unfit = judge(model.classes, after.confusion, after.p_value if model.recipe.selects else None).unfit
        is_better = not unfit and after.balanced_accuracy >= before.balanced_accuracy + _MARGIN
        warnings = [unfit] if unfit else []
        words = (
            f"On {len(data.labels)} held-out windows, the old model scores {before.balanced_accuracy:.1%}, "
            f"and a new fit made without them {after.balanced_accuracy:.1%}."
        )
    verdict = "better" if is_better else "not shown to be better"
    given = {name for recording in recordings for name in recording.classes}
    if strangers := sorted(given.difference(model.classes)):
        warnings.append(f"The model has no class {listed(strangers)}, so those windows were left out.")
    return Adaptation(
        model=Model(model.blueprint, learned),
        old_model_id=model.id,
        class_windows=dict(zip(model.classes, np.bincount(data.labels).tolist(), strict=True)),
        old_accuracy=None if after is None else before.balanced_accuracy,
        new_accuracy=None if after is None else after.balanced_accuracy,
        held_out_windows=0 if after is None else len(data.labels),
        is_better=is_better,
        comparison=f"{words} The new model {way.words}. It is {verdict}.",
        warnings=warnings,
    )


def _ways(model: Model, data: TrainingSet) -> list[_Way]:
    recipe, ways = model.recipe, []
    trunk = {key: model.learned[key] for key, _ in recipes.trunk(recipe)}
    alone = Fitter(data, learned=trunk)
    if model.learned[EXAMPLES_KEY]:
        moved = {part.key for part in recipes.feature_parts(recipe, model.layout) if part.is_recentred}
        kept = {key: model.learned[key] for key, _ in recipes.stages(recipe) if key not in moved}
        fitter = Fitter(data, learned=kept)
        alone.trunk, rows = fitter.trunk, fitter.features()
        for say in _SAYS:
            words = f"learned from the new trials, and from up to {say:g} times as many remembered windows"
            ways.append(_Way(words, fitter, rows, say, _held_out(model, data, rows, say)))
    rows = alone.features()
    return [*ways, _Way("learned from the new trials alone", alone, rows, 0, alone.held_out_answers(rows))]


def _best(data: TrainingSet, ways: list[_Way]) -> _Way:
    areas = [0.0 if way.answers is None else area_under_roc(data.labels, way.answers) or 0.0 for way in ways]
    return next(way for way, area in zip(ways, areas, strict=True) if area >= max(areas) - _CLEARLY)


def _held_out(model: Model, data: TrainingSet, rows: _Rows, say: float) -> _Rows | None:
    folds = weighing_folds(data.labels, data.trials, data.runs)
    answers = np.zeros((len(rows), len(model.classes)), np.float32)
    for held_out in (folds == fold for fold in range(folds.max() + 1)):
        if data.scarce_classes(training := data.clear_of(held_out)):
            return None
        learned = fit_classifiers(model.recipe, _examples(model, data, rows, training, say))
        answers[held_out] = _answer(model, data, learned, rows[held_out])
    return answers


def _examples(model: Model, data: TrainingSet, rows: _Rows, among: Mask, say: float) -> Examples:
    rows, labels, signal = rows[among], data.labels[among], data.signal
    if say:
        old = model.learned[EXAMPLES_KEY]
        most = np.minimum(say * np.bincount(labels), len(old["labels"]))
        kept = evenly(old["labels"], np.ceil(most).astype(np.int64))
        rows, labels = np.r_[old["features"][kept], rows], np.r_[old["labels"][kept], labels]
    return Examples(rows, labels, len(model.classes), signal.backend, signal.seed, signal.rest)


def _answer(model: Model, data: TrainingSet, learned: dict[str, Learned], rows: _Rows) -> _Rows:
    return answer(model.recipe, learned, rows, len(model.classes), data.signal.backend)


def _scores(data: TrainingSet, answers: _Rows) -> Scores:
    return score(data.labels, answers, data.trials)
