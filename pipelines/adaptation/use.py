"""Keeps a model current from its own running signal, and from feedback on it.

The snippets of the calibration are trusted, and never change. Those from use are kept beside them, and give
way to newer ones. So a wrong label can't outlive its turn, and each update is checked on trusted windows.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, get_backend
from nervelane.pipelines.adaptation.background import add_background
from nervelane.pipelines.adaptation.centring import recentre
from nervelane.pipelines.adaptation.examples import plain_examples
from nervelane.pipelines.adaptation.movements import check_contact, hear, movements
from nervelane.pipelines.adaptation.recall import PARTS, Recall, thirds_of
from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.adaptation.retraining import Retrainer, check_remembers
from nervelane.pipelines.adaptation.strangers import Strangers
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.memory import MEMORY_KEY, USE_KEY, Snippets, evenly, per_class
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.recipes.recipe import GATE_KEY, SPEED_KEY, recentres
from nervelane.pipelines.recordings.recording import Recording, Span, check_several
from nervelane.pipelines.stages.signatures import START_LIMIT
from nervelane.pipelines.training.remembering import cut_snippets
from nervelane.pipelines.training.training_set import gather_for

_SHARE_OF_AN_UPDATE = 8
"""One update brings at most this part of the snippets that a class can keep."""
_MOST_LOSS, _MOST_LOSS_OF_A_CLASS = 0.02, 0.2
_FEEDBACK_S = 15.0
_QUIET_IN_FEEDBACK = 0.08
"""The share of the signal that must be rest. It is small, since a wearer has been trying and trying."""


def learn(
    model: Model,
    recordings: Sequence[Recording],
    *,
    wrong: bool = False,
    meant: str | None = None,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Adaptation:
    """A model that has also learned from these recordings of its use, whose labels are ignored.

    Feedback is about the last movement of the last recording: what the model made of it was `wrong`, or the
    wearer `meant` this class. Only that movement is then learned from. It raises `TrainingError` where the
    signal teaches nothing. Use the new model only if it `is_better`, which means that it passed its check.
    """
    check_several(recordings)
    if recentres(model.recipe) and not (model.has_gate or wrong or meant):
        return recentre(model, recordings, backend, is_use=True)
    check_learns(model)
    if meant is not None and meant not in model.classes:
        raise TrainingError(f'The model has no class "{meant}". It has {listed(model.classes)}.')
    progress, hardware, whole = progress or silent, get_backend(backend), model.with_own_gate()
    progress(0.0, "listening")
    if is_told := wrong or meant is not None:
        taught = [_told(whole, recordings[-1], meant, hardware)]
        if (trial := taught[0].trials[0]).label == model.rest:
            return add_background(model, [Span(taught[0], trial.start, trial.stop)], backend)
        strangers = Strangers.of(whole).admitted_to(model.classes.index(trial.label))
    else:
        taught, newer = plain_examples(whole, recordings, hardware)
        strangers = Strangers.of(whole).followed_by(newer)
    progress(0.3, "checking")
    with hardware.batch():
        found = _updated(whole, taught, strangers, hardware, is_told=is_told)
    progress(1.0, "done")
    return dataclasses.replace(found, old_model_id=model.id)


def check_learns(model: Model) -> None:
    """Raise `TrainingError` unless the model can learn from use."""
    if model.rest is None or model.recipe.brief or not model.has_gate:
        raise TrainingError("Only a model of held gestures, with rest and a rest gate, can learn from use.")
    check_remembers(model)


def _told(model: Model, recording: Recording, meant: str | None, backend: Backend) -> Recording:
    """With one trial: the last movement, under the label that the feedback gives it."""
    first = max(recording.samples - round(_FEEDBACK_S * recording.rate_hz), 0)
    signal = recording.read(first, recording.samples)
    recording = dataclasses.replace(
        recording, samples=len(signal), read=lambda start, stop: signal[start:stop], trials=(), breaks=()
    )
    heard = hear(model, recording, backend)
    check_contact(model, heard, [], _QUIET_IN_FEEDBACK)
    if not (found := [each for each in movements(model, heard) if not each.is_rest]):
        raise TrainingError(
            f"No movement was held in the last {_FEEDBACK_S:g} s. Hold it for a second, and then say so."
        )
    if meant is None:  # It was another gesture if the rest gate knows it for one, and else none.
        distances = np.median(heard.distances[found[-1].windows], axis=0)
        distances[heard.probabilities[found[-1].windows].mean(axis=0).argmax()] = np.inf
        meant = model.classes[distances.argmin()] if distances.min() < START_LIMIT else model.rest
    return dataclasses.replace(recording, trials=(found[-1].trial(heard, model.layout.window, meant or ""),))


def _updated(
    model: Model, recordings: Sequence[Recording], strangers: Strangers, backend: Backend, *, is_told: bool
) -> Adaptation:
    blueprint = model.blueprint.model_copy(update={"controls": ()})
    data = Retrainer(
        model, gather_for(blueprint, "The model", recordings, 0, 0, backend.name, model.used)
    ).data
    trusted, recall = Snippets.of(model.learned[MEMORY_KEY]), Recall(model, backend)
    most = per_class(len(model.classes), trusted.signal[0].size)
    new = cut_snippets(data, data.signal, trusted.signal.shape[1])
    new = new.picked(evenly(new.labels, max(most // _SHARE_OF_AN_UPDATE, 1)))
    use, told = _joined(model, new, most, is_told=is_told)

    def pool(own: Snippets) -> Snippets:
        return own.followed_by(use).followed_by(use.picked(told))  # What the wearer has said counts twice.

    updates = model.learned[USE_KEY].get("updates", np.zeros(1, np.int64)) + 1
    held_out = thirds_of(trusted) == updates[0] % PARTS
    if not held_out.any():
        raise TrainingError("The model remembers too little to check an update on. Calibrate it for longer.")
    taught, tried = trusted.picked(~held_out), trusted.picked(held_out)
    before, after = (_shares(recall.confusion(each, tried)) for each in (taught, pool(taught)))
    learned = model.learned | recall.fit(pool(trusted), guards=True)
    learned[GATE_KEY] = strangers.kept_out_of(learned[GATE_KEY], model.rest_number)
    learned[USE_KEY] = {**use.arrays, **strangers.arrays, "told": told, "updates": updates}
    if model.recipe.forces:
        learned[SPEED_KEY] = model.learned[SPEED_KEY]
    if marks := learned[PROVENANCE_KEY]:  # A mark for all that it hears in a year would outgrow the model.
        learned[PROVENANCE_KEY] = {**marks, "complete": np.zeros(1, bool)}
    old, now = float(np.nanmean(before)), float(np.nanmean(after))
    harmed = [model.classes[number] for number in np.flatnonzero(after < before - _MOST_LOSS_OF_A_CLASS)]
    passes = now >= old - _MOST_LOSS and not harmed
    counts = np.bincount(new.labels, new.windows, len(model.classes)).astype(int).tolist()
    return Adaptation(
        model=Model(model.blueprint, learned),
        old_model_id=model.id,
        labels=is_told,
        class_windows=dict(zip(model.classes, counts, strict=True)),
        old_accuracy=old,
        new_accuracy=now,
        held_out_windows=int(tried.windows.sum()),
        is_better=passes,
        comparison=f"On {tried.windows.sum()} held-out windows of the calibration, a fit scores {old:.1%} "
        f"without what was learned from use, and {now:.1%} with it. "
        f"The update {'passes' if passes else 'fails'} its check.",
        warnings=[f"The update would harm {listed(harmed)}."] * bool(harmed),
    )


def _joined(model: Model, new: Snippets, most: int, *, is_told: bool) -> tuple[Snippets, NDArray[np.bool_]]:
    """Of each class the latest and a sample of the others, and which of them the wearer has named.

    The electrodes sit elsewhere on each day, so the old days are worth keeping too.
    """
    told = np.full(len(new.labels), is_told)
    if old := model.learned[USE_KEY]:
        new, told = Snippets.of(old).followed_by(new), np.r_[old["told"], told]
    kept, random = np.ones(len(told), bool), np.random.default_rng(old.get("updates", 0))
    for own in (np.flatnonzero(new.labels == label) for label in np.unique(new.labels)):
        earlier = own[: -max(most // _SHARE_OF_AN_UPDATE, 1)]
        kept[random.permutation(earlier)[: max(len(own) - most, 0)]] = False
    return new.picked(kept), told[kept]


def _shares(confusion: NDArray[np.int64]) -> NDArray[np.float64]:
    """Of each class's windows that are right. NaN for one that has none."""
    totals = confusion.sum(axis=1)
    return np.where(totals > 0, np.diag(confusion) / np.maximum(totals, 1), np.nan)
