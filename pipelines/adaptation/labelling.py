"""Labels a recording from what the model remembers, or says why that would be a guess.

Stretches of signal are matched to the classes by their levels, which finds the turn and the gains. A linear
discriminant on the model's features, fitted to the moved snippets, then adds what levels can't tell.
"""

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.learners import discriminant
from nervelane.pipelines.adaptation.alignment import Alignment, Floats, evened
from nervelane.pipelines.adaptation.retraining import Retrainer
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages.scaling import spread_of
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet

_STRETCH_S = 1.5
_STRETCH_STEPS = 6
_MOST_STRETCHES = 600
_STEADY_SHARE = 0.9
_LEAST_CONTRAST = 0.2
_LEAST_VARIETY = 0.24
_LEAST_FOUND_SHARE = 0.55
_MOST_BOOST = 6.0  # So a gesture that wasn't made can't take windows that are plainly another's.
_LEAST_CONFIDENCE = 0.8
_MOST_FEATURES = 2500
_SHRINKAGE = 0.5

_REMEDY = "Record each gesture for a few seconds with rest between, or adapt with labels."


def label(retrainer: Retrainer) -> NDArray[np.int64]:
    """A class for each window, or -1 where it isn't sure. Raises `TrainingError` rather than guess."""
    classes = retrainer.classes
    if classes.gestures.sum() < 2 or _patterns(classes.means[classes.gestures]).std() < _LEAST_CONTRAST:
        raise TrainingError(
            "Without labels, a model needs two gestures or more that differ in which channels are strong, as "
            "in EMG. This model's don't, so they can't be told apart on a new day. Adapt with labels."
        )
    stretches = _steady_stretches(retrainer.data, retrainer.levels)
    alignment = classes.align(_means(retrainer.levels, stretches), None, ring=retrainer.ring)
    costs = alignment.costs + _feature_costs(retrainer, alignment, stretches)
    too_few = TrainingError(
        "The recording seems to hold only rest, a single gesture, or too few of the model's "
        f"{classes.gestures.sum()} gestures. Without labels, that can't show how the electrodes have moved, "
        f"and could make the model worse. {_REMEDY}"
    )
    if _variety(alignment, costs, classes.gestures) < _LEAST_VARIETY:
        raise too_few
    shares = evened(costs, classes.gestures, np.zeros((1, classes.count)), rounds=30, most_boost=_MOST_BOOST)
    votes, voters = np.zeros((len(retrainer.levels), classes.count)), np.zeros(len(retrainer.levels))
    for (start, stop), share in zip(stretches, shares, strict=True):
        votes[start:stop] += share
        voters[start:stop] += 1
    labels = np.where(votes.max(axis=1) > _LEAST_CONFIDENCE * voters, votes.argmax(axis=1), -1)
    if np.isin(np.flatnonzero(classes.gestures), labels).mean() < _LEAST_FOUND_SHARE:
        raise too_few
    return labels


def _steady_stretches(data: TrainingSet, levels: Floats) -> NDArray[np.int64]:
    """(stretches, 2): ranges of windows within a segment, without those in which the level changes most."""
    layout = data.signal.layout
    length = max(round(_STRETCH_S * layout.rate_hz / layout.hop), 2)
    step = max(length // _STRETCH_STEPS, -(-len(levels) // _MOST_STRETCHES))
    found, first = [], 0
    for hops in data.signal.hops:
        stop = first + len(hops)
        if len(hops) >= 2:
            starts = range(first, max(stop - length, first) + 1, step)
            found += [(start, min(start + length, stop)) for start in starts]
        first = stop
    if not found:
        raise TrainingError(f"The recording is too short to adapt on. {_REMEDY}")
    stretches = np.array(found)
    (starts, stops), middles = stretches.T, stretches.sum(axis=1) // 2
    before, after = (_means(levels, np.c_[edges]) for edges in ((starts, middles), (middles, stops)))
    changes = ((after - before) ** 2).mean(axis=1)
    return np.asarray(stretches[changes <= np.quantile(changes, _STEADY_SHARE)])


def _means(rows: NDArray[np.floating], stretches: NDArray[np.int64]) -> Floats:
    return np.array([rows[start:stop].mean(axis=0, dtype=np.float64) for start, stop in stretches])


def _patterns(levels: Floats) -> Floats:
    """How the gestures differ, apart from their strength."""
    shapes = levels - levels.mean(axis=1, keepdims=True)
    return np.asarray(shapes - shapes.mean(axis=0))


def _variety(alignment: Alignment, costs: Floats, gestures: NDArray[np.bool_]) -> float:
    """The share of the gestures that are in use, times how much of their differences the recording shows.

    Neither is enough alone: small movements at rest reach many classes, and one gesture's wavering is wide.
    """
    counts = np.bincount(costs.argmin(axis=1), minlength=len(gestures))
    shares = counts[gestures & (counts > 0)] / max(int(counts[gestures].sum()), 1)
    in_use = np.exp(-(shares * np.log(shares)).sum())
    expected, found = _patterns(alignment.expected[gestures]), _patterns(alignment.found[gestures])
    shown = max((expected * found).sum() / (expected**2).sum(), 0)
    if gestures.sum() > 3:  # One gesture at many strengths lies along a line, so look beside that.
        now, then = (np.linalg.norm(np.linalg.svdvals(each)[1:]) for each in (found, expected))
        shown = np.sqrt(shown * now / max(then, 1e-9))
    return float((in_use - 1) / (gestures.sum() - 1) * min(shown, 1))


def _feature_costs(
    retrainer: Retrainer, alignment: Alignment, stretches: NDArray[np.int64]
) -> Floats | float:
    """(stretches, classes)"""
    model, data = retrainer.model, retrainer.data
    if model.width > _MOST_FEATURES:
        return 0.0
    pool = retrainer.pooled(retrainer.moved(alignment), data.labels, np.ones(len(data.labels), bool))
    rows, old = Fitter(pool, learned=model.learned).features(), len(pool.labels) - len(data.labels)
    mean, deviations, varies = spread_of(rows[:old])
    known, unknown = (
        (part[:, varies] - mean[varies]) / deviations[varies]
        for part in (rows[:old], _means(rows[old:], stretches))
    )
    backend = data.signal.backend
    weights, bias = discriminant.fit(
        backend, backend.upload(known), pool.labels[:old], len(model.classes), _SHRINKAGE
    )
    return np.asarray(-unknown @ weights.T - bias)
