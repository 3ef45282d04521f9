"""The mathematics of the rest gate: what each class's signatures look like, and what other activity's do.

Rows are signatures as `kernels.ops.likeness` makes them: the level, and then the shape. A level is a log
power, so twice the effort adds 1.39 to it.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.likeness import KINDS

Rows: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int64]

TWICE = float(np.log(4))
START_LIMIT = 3.0
"""The distance under which a gesture may start. A taught window's is about 1."""
START_MARGIN = 1.0
"""The margin over everyday activity that it needs too."""
NO_BACKGROUND = 100.0
"""The margin of a class that no everyday activity comes near."""

_POOLED_SHARE = 0.3
_RIDGE = 0.05
_FLOORS = (0.01, 0.001, 0.001)
_CALM_SHARE = 0.35
_HELD_OUT = (0.9, 1.6)
_MOST_NARROWING = 0.6
_FOLDS = 4
_LEAST_ROWS = 4
_NEAREST = 200
_REFITS = 3
_LEAST_PASSING = 0.4


class Gaussians(NamedTuple):
    """One for each class. The level is no part of the distance, so that effort may vary."""

    means: Rows
    """(classes, 1 + shape)"""
    covariances: Rows
    """(classes, shape, shape)"""

    def whiteners(self) -> Rows:
        """`(shape - mean) @ whitener` has unit covariance. Raises `ValueError` if there is none."""
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.covariances)).mT)

    def distances(self, rows: Rows) -> Rows:
        """(rows, classes): the mean square of the whitened shape."""
        pairs = zip(self.means, self.whiteners(), strict=True)
        return np.column_stack([(((rows - mean)[:, 1:] @ own) ** 2).mean(axis=1) for mean, own in pairs])


def powers_of(rows: Rows) -> Rows:
    """(..., channels): each one's log power."""
    return np.asarray(rows[..., :1] + rows[..., 1 : 1 + rows.shape[-1] // KINDS])


def joined(powers: Rows, crossed: Rows, lagged: Rows) -> Rows:
    """Signatures of these log powers and correlations."""
    level = powers.mean(axis=1, keepdims=True)
    return np.hstack([level, powers - level, crossed, lagged])


def at_half_effort(rows: Rows, quiet: Rows) -> Rows:
    """The muscles' part of the signal is halved, and the noise of the signature `quiet` stays."""
    own, noise = powers_of(rows) - TWICE, powers_of(quiet) + np.log(0.75)
    powers = np.logaddexp(own, noise)
    share = np.exp(own - powers)
    partners = np.roll(share, -1, axis=1)
    (_, crossed, lagged), (_, quiet_crossed, quiet_lagged) = (
        np.split(each[..., 1:], KINDS, axis=-1) for each in (rows, quiet)
    )
    crossed = np.sqrt(share * partners) * crossed + np.sqrt((1 - share) * (1 - partners)) * quiet_crossed
    return joined(powers, crossed, share * lagged + (1 - share) * quiet_lagged)


def quiet_of(rows: Rows, labels: Labels, rest: int | None) -> Rows:
    """The signature of rest. Without a class for it, one with a quarter of the weakest class's amplitude."""
    if rest is not None:
        own = rows[labels == rest]
        return np.asarray(own[own[:, 0] <= np.median(own[:, 0])].mean(axis=0))
    weakest = min(np.median(rows[labels == label, 0]) for label in np.unique(labels))
    return np.asarray(np.r_[weakest - 2 * TWICE, np.zeros(rows.shape[1] - 1)])


def calm_between(rest_level: float, gesture_level: float) -> float:
    """The level under which nothing is going on."""
    return rest_level + _CALM_SHARE * (gesture_level - rest_level)


def made(rows: Rows, labels: Labels, quiet: Rows, rest: int | None) -> NDArray[np.bool_]:
    """False for a gesture's windows in which it had yet to begin, or had ended: people follow cues late."""
    kept = np.ones(len(rows), bool)
    for label in set(labels.tolist()) - {rest}:
        own = labels == label
        usual = float(np.median(rows[own, 0]))
        kept[own] = rows[own, 0] >= min(calm_between(quiet[0], usual), usual - TWICE)
    return kept


def fit_gaussians(rows: Rows, labels: Labels, trials: Labels, quiet: Rows, rest: int | None) -> Gaussians:
    """Every class must have rows. Each is widened or narrowed, so that its held-out trials just fit."""
    classes, folds = int(labels.max()) + 1, np.zeros(len(rows), np.int64)
    for label in range(classes):
        folds[labels == label] = np.unique(trials[labels == label], return_inverse=True)[1] % _FOLDS
    distances = np.full(len(rows), np.nan)
    for fold in range(_FOLDS):
        held = folds == fold
        held &= np.bincount(labels[~held], minlength=classes)[labels] >= _LEAST_ROWS
        if held.any():
            found = _gaussians(rows[~held], labels[~held], quiet, rest).distances(rows[held])
            distances[held] = found[np.arange(len(found)), labels[held]]
    whole = _gaussians(rows, labels, quiet, rest)
    for label in np.unique(labels[~np.isnan(distances)]):
        usual = np.nanmedian(distances[labels == label])
        whole.covariances[label] *= max(usual / np.clip(usual, *_HELD_OUT), _MOST_NARROWING)
    return whole


def _gaussians(rows: Rows, labels: Labels, quiet: Rows, rest: int | None) -> Gaussians:
    means, own = [], []
    for label in range(labels.max() + 1):
        taught = rows[labels == label]
        wider = taught if label == rest or rest is None else np.r_[taught, at_half_effort(taught, quiet)]
        means.append(np.r_[np.median(taught[:, 0]), wider[:, 1:].mean(axis=0)])
        own.append(np.cov(wider[:, 1:].T, bias=True))
    pooled = np.mean([each for label, each in enumerate(own) if label != rest], axis=0)
    ridge = _RIDGE * np.diag(pooled).reshape(KINDS, -1).mean(axis=1) + _FLOORS
    shared = _POOLED_SHARE * pooled + np.diag(np.repeat(ridge, len(pooled) // KINDS))
    return Gaussians(np.array(means), (1 - _POOLED_SHARE) * np.array(own) + shared)


def fit_margins(
    gaussians: Gaussians,
    rows: Rows,
    labels: Labels,
    others: Rows,
    rest: int | None,
    barred: NDArray[np.bool_] | None = None,
) -> Rows:
    """(classes, signature + 1): for each gesture, a plane between it and the `others` that are most like it.

    Everyday activity is too varied for one plane, but the part of it that is near one gesture is not.
    `barred`, (others, classes), says against which classes each counts, if not against all.
    """
    planes = np.zeros((len(gaussians.means), rows.shape[1] + 1))
    planes[:, -1] = NO_BACKGROUND
    if not len(others):
        return planes
    distances, quiet = gaussians.distances(others), quiet_of(rows, labels, rest)
    for label, (mean, whitener) in enumerate(zip(gaussians.means, gaussians.whiteners(), strict=True)):
        order = np.argsort(distances[:, label])
        near = others[order if barred is None else order[barred[order, label]]][:_NEAREST]
        if label != rest and len(near):
            own = rows[labels == label]
            stronger = own + TWICE * np.eye(1, rows.shape[1])
            basis = np.eye(rows.shape[1])
            basis[1:, 1:] = whitener
            sides = np.r_[own, stronger, at_half_effort(own, quiet)], near
            weights, bias = _plane(*((side - mean) @ basis for side in sides))
            planes[label] = np.r_[basis @ weights, bias - mean @ basis @ weights]
            # A hand that won't open is worse than a false start, whatever the background held.
            least = np.quantile(own @ planes[label, :-1] + planes[label, -1], 1 - _LEAST_PASSING)
            planes[label, -1] += max(START_MARGIN - least, 0)
    return planes


def _plane(inside: Rows, outside: Rows) -> tuple[Rows, float]:
    """A logistic regression. Rows from outside that it lets through count for more in the next fit."""
    from sklearn.linear_model import LogisticRegression

    rows, is_inside = np.r_[inside, outside], np.arange(len(inside) + len(outside)) < len(inside)
    weights = np.where(is_inside, 1 / len(inside), 1 / len(outside))
    learner = LogisticRegression(C=100, solver="newton-cholesky")
    for _ in range(_REFITS):
        passing = ~is_inside & (learner.fit(rows, is_inside, weights).decision_function(rows) > START_MARGIN)
        if not passing.any():
            break
        weights[passing] *= 3
    return learner.coef_[0], float(learner.intercept_[0])
