"""What a new cleaning matrix must show before it replaces the one that a live model works behind."""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.artifacts.excerpt import Excerpt, Floats, band
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.decoding.decoder import Decoder

_LEAST_IMPROVEMENT = 0.1
_RHYTHMS_HZ = (4.0, 15.0)
_LEAST_KEPT_SHARE = 0.4
_MOST_SHIFT, _MOST_CONTROL_SHIFT = 0.15, 0.05
"""Of probability, and of a control's range. The latter is the usual dead band of a two-way velocity."""


def is_better(before: Floats, after: Floats, maps: Floats, excerpt: Excerpt) -> bool:
    """Whether enough of the artifacts with these `maps` gets through somewhere to be worth a change."""
    passed = np.sum((before @ maps) ** 2, axis=1)
    left = (excerpt.samples[excerpt.rows(1 << 14)] @ after.T).var(axis=0)
    return bool(np.any(passed > _LEAST_IMPROVEMENT * np.maximum(left, np.median(left))))


def check_rhythms(before: Floats, after: Floats, excerpt: Excerpt) -> None:
    """In quiet moments there is nothing to remove, so the typical channel must keep its rhythms."""
    rhythms = band(excerpt.samples, _RHYTHMS_HZ, excerpt.rate_hz)
    cleaned = (Excerpt((rhythms @ each.T).astype(np.float32), excerpt.rate_hz) for each in (before, after))
    old, new = (np.median(np.quantile(each.blocks(0.25).var(axis=1), 0.25, axis=0)) for each in cleaned)
    if not new >= _LEAST_KEPT_SHARE * old:
        raise TrainingError(
            f"The new components would take {1 - new / old:.0%} of the signal between artifacts."
        )


def check_answers(
    before: Floats, after: Floats, decoder: Decoder, raw: NDArray[np.generic], signal: NDArray[np.float32]
) -> None:
    """Between artifacts, the model must answer as it did. `signal` is `raw` as the matrix gets it.

    A covariance shows which directions are missing, so a cleaner signal can still mislead a model.
    """
    assert decoder.fader is not None
    answers = []
    for matrix in (before, after):
        decoder.fader.fade_to(matrix, 0, 0)
        answers.append(decoder.decode([raw]))
    ends = decoder.hop * np.arange(1, len(answers[0]) + 1)
    is_warm = ends >= decoder.window + decoder.settle
    if not is_warm.any():
        raise TrainingError("No stretch of good signal is long enough to try the new components on.")
    ends, (old, new) = ends[is_warm], np.clip(answers, 0, 1)[:, is_warm]
    energy = np.cumsum([0, *np.sum((signal @ (after - before).T) ** 2, axis=1)])
    changes = energy[ends] - energy[ends - decoder.window]
    shifts, model = np.abs(new - old)[changes <= np.median(changes)].mean(axis=0), decoder.model
    if model.classes:
        is_close = shifts.sum() / 2 <= _MOST_SHIFT
        what = f"the model's probabilities by {shifts.sum() / 2:.2f}"
    else:
        name = model.controls[shifts.argmax()].name
        is_close, what = shifts.max() <= _MOST_CONTROL_SHIFT, f"{name} by {shifts.max():.0%} of its range"
    if not is_close:
        raise TrainingError(
            f"The new components move {what}, even between artifacts. "
            "Train the model again on a recording of the present signal."
        )
