"""Labels the signal of a model's use: what is plainly rest or a gesture, and what is plainly neither."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.pipelines.adaptation.claims import Claims
from nervelane.pipelines.adaptation.movements import Heard, Movement, check_contact, hear, movements
from nervelane.pipelines.adaptation.recall import Recall
from nervelane.pipelines.adaptation.retraining import is_ring
from nervelane.pipelines.adaptation.strangers import Strangers
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.recipe import is_combination
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.signatures import START_MARGIN, Labels

_LEAST_CONFIDENCE, _LEAST_AGREEMENT = 0.7, 0.8
_MOST_DISTANCE = 8.0
_LEAST_VARIETY = 0.5
_MOST_STRANGE = 0.6
_QUIET_SHARE = 0.25
_LEAST_REFUSED = 0.2


def plain_examples(
    model: Model, recordings: Sequence[Recording], backend: Backend
) -> tuple[list[Recording], Strangers]:
    """The recordings with a trial for each example, and the movements that must stay refused.

    Raises `TrainingError` if the signal teaches nothing.
    """
    found: list[tuple[Heard, Movement]] = []
    hearings = [hear(model, recording, backend) for recording in recordings]
    for heard in hearings:
        check_contact(model, heard, own := movements(model, heard), _QUIET_SHARE)
        found += [(heard, each) for each in own]
    labels = np.array([heard.probabilities[each.windows].mean(axis=0).argmax() for heard, each in found], int)
    is_plain = np.array(
        [_is_plain(model, *each, label) for each, label in zip(found, labels, strict=True)], bool
    )
    moves = np.array([not each.is_rest for _, each in found], bool)
    _check_variety(model, labels[moves & is_plain])
    if is_plain[moves].mean() < 1 - _MOST_STRANGE:
        raise TrainingError("Most movements in the signal were no gesture, so the rest may be none either.")
    moved = [found[number] for number in np.flatnonzero(moves)]
    centres = np.array([np.median(heard.signatures[each.windows], axis=0) for heard, each in moved])
    claims = Claims(Recall(model, backend).trusted_gate(), model.rest_number, centres, ring=is_ring(model))
    is_plain[moves] &= claims.upheld() == labels[moves]
    _check_variety(model, labels[moves & is_plain])
    taught = []
    for recording, heard in zip(recordings, hearings, strict=True):
        trials = tuple(
            found[number][1].trial(heard, model.layout.window, model.classes[labels[number]])
            for number in np.flatnonzero(is_plain)
            if found[number][0] is heard
        )
        taught.append(dataclasses.replace(recording, trials=trials, breaks=()))
    return taught, _strangers(model, moved, claims, labels[moves], is_plain[moves])


def _strangers(
    model: Model,
    moved: list[tuple[Heard, Movement]],
    claims: Claims,
    labels: Labels,
    is_learned: NDArray[np.bool_],
) -> Strangers:
    """The refused windows of movements that are unlike all that were learned or commanded."""
    is_known = is_learned | [heard.is_refused[each.windows].mean() < _LEAST_REFUSED for heard, each in moved]
    is_alike = np.any([claims.resemble(int(each), labels[each]) for each in np.flatnonzero(is_known)], axis=0)
    rows = [heard.signatures[each.windows][heard.is_refused[each.windows]] for heard, each in moved]
    counts, classes = [len(each) for each in rows], np.arange(len(model.classes))
    barred = np.isin(classes, labels[is_known]) & (classes != claims.upheld()[:, None])
    kept = np.repeat(~is_alike, counts)
    return Strangers(np.vstack(rows)[kept].astype(np.float32), np.repeat(barred, counts, axis=0)[kept])


def _is_plain(model: Model, heard: Heard, movement: Movement, best: int) -> bool:
    """Whether it is steadily taken for this class."""
    probabilities = heard.probabilities[movement.windows]
    # Weak activity that the model takes for rest would make rest grow into the gestures.
    is_calm = np.median(heard.signatures[movement.windows, 0]) < model.gate["calm"][0]
    return bool(
        (best == model.rest_number) == movement.is_rest
        and (is_calm if movement.is_rest else movement.is_held)
        and probabilities[:, best].mean() > _LEAST_CONFIDENCE
        and np.mean(probabilities.argmax(axis=1) == best) > _LEAST_AGREEMENT
        and np.median(heard.distances[movement.windows, best]) < _MOST_DISTANCE
        and np.median(heard.margins[movement.windows, best]) > START_MARGIN
    )


def _check_variety(model: Model, labels: Labels) -> None:
    """The classes are told from each other, so moving one alone would tilt the boundaries of all."""
    gestures = sum(name != model.rest and not is_combination(model.recipe, name) for name in model.classes)
    if (count := len(np.unique(labels))) < max(_LEAST_VARIETY * gestures, min(gestures, 2)):
        raise TrainingError(
            f"The signal holds {count} of the {gestures} gestures plainly. That is too few to learn from."
        )
