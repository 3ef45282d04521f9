"""Gives each class a linear map from the channels' amplitudes to each of a classifier's further controls.

They follow the classes' own efforts in the arrays of the speed: a row for each class, for one control after
another. A joint's is an effort, and a force's is a share of its range.
"""

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.recipes.joints import AND, directions
from nervelane.pipelines.training.targets import as_shares
from nervelane.pipelines.training.training_set import Mask, TrainingSet

_ALIKE = 0.3
"""How strongly the parts of a combination are taken to be made equally hard."""
_PENALTY = 0.03
_LEAST_WINDOWS = 10

Floats = NDArray[np.float64]


def with_controls(speed: Learned, data: TrainingSet, amplitudes: Floats, among: Mask) -> Learned:
    """The fitted speed, with the rows for joints or forces. `amplitudes` is (windows, channels)."""
    fit = _joints if data.blueprint.recipe.joints else _forces
    rows = fit(speed, data, amplitudes, among).reshape(-1, amplitudes.shape[1] + 1)
    return {"weights": np.r_[speed["weights"], rows[:, :-1]], "bias": np.r_[speed["bias"], rows[:, -1]]}


def with_old_forces(new: Learned, old: Learned, sources: NDArray[np.int64], gains: Floats) -> Learned:
    """Channel c hears now what channel `sources[c]` heard, with `gains[c]` more log power."""
    count = len(new["bias"])
    weights = old["weights"][count:, sources] * np.exp(-gains / 2)
    return {"weights": np.r_[new["weights"], weights], "bias": np.r_[new["bias"], old["bias"][count:]]}


def _joints(speed: Learned, data: TrainingSet, amplitudes: Floats, among: Mask) -> Floats:
    """(joints, classes, channels + 1). Each channel counts for the part that its power mostly comes from."""
    classes, joints = data.blueprint.classes, data.blueprint.recipe.joints or {}
    usual = {
        name: np.median(amplitudes[among & (data.labels == n)], axis=0) for n, name in enumerate(classes)
    }
    rows = np.zeros((len(joints), len(classes), amplitudes.shape[1] + 1))
    for number, name in enumerate(classes):
        if name == data.blueprint.rest:
            continue
        weights, moved = speed["weights"][number], np.flatnonzero(directions(joints, name))
        rows[moved, number] = np.r_[weights, speed["bias"][number]]
        if len(moved) > 1:
            powers, heard = np.array([usual[part] ** 2 for part in name.split(AND)]), usual[name] > 0
            shares = (powers / np.maximum(powers.sum(axis=0), 1e-30))[:, heard]
            square = shares @ shares.T + _ALIKE * (np.eye(len(moved)) - 1 / len(moved))
            parts = np.zeros((len(moved), len(weights)))
            parts[:, heard] = np.linalg.lstsq(square, shares)[0] / usual[name][heard]
            rows[moved, number, :-1] = parts * (weights @ usual[name])
    return rows


def _forces(speed: Learned, data: TrainingSet, amplitudes: Floats, among: Mask) -> Floats:
    """(targets, classes, channels + 1): a ridge regression within each gesture."""
    assert data.values is not None
    blueprint, shares = data.blueprint, as_shares(data.values, data.blueprint.controls)
    rows = np.zeros((len(blueprint.controls), len(blueprint.classes), amplitudes.shape[1] + 1))
    for number, name in enumerate(blueprint.classes):
        own = among & (data.labels == number) & np.isfinite(shares).all(axis=1)
        if own.sum() < _LEAST_WINDOWS:
            if name == blueprint.rest:
                continue
            raise TrainingError(f"Only {own.sum()} windows of {name} have all their targets. Record more.")
        mean, answers = amplitudes[own].mean(axis=0), shares[own]
        centred = amplitudes[own] - mean
        square = centred.T @ centred
        square += _PENALTY * np.trace(square) / len(square) * np.eye(len(square))
        weights = np.linalg.lstsq(square, centred.T @ answers)[0].T
        rows[:, number] = np.c_[weights, answers.mean(axis=0) - weights @ mean]
    return rows
