"""Fits the rest gate to a training set."""

import numpy as np

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages.rest_gate import RestGate, Taught
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.stages.signatures import Labels, Rows, calm_between
from nervelane.pipelines.training.training_set import Mask, TrainingSet

_AT_REST = 0.05
_QUIETEST_SHARE = 0.1
_MOST_MOVEMENTS = 8
_WINDOWS_OF_A_MOVEMENT = 60


def fit_gate(gate: RestGate, data: TrainingSet, signal: TrainingSignal, among: Mask) -> Learned:
    """From the windows `among` these. `signal` is the data's after the recipe's own signal stages."""
    view = gate.view(signal.layout, data.used, has_offset=data.has_offset)
    if data.values is not None and not data.blueprint.classes:  # Without targets, it may be any activity.
        among = among & np.isfinite(data.values).all(axis=1)
    rows, trials = gate.signatures(view, signal)[among], data.trials[among]
    if data.values is None or data.blueprint.classes:
        return gate.learn(view, Taught(rows, data.labels[among], trials, signal.rest))
    velocities = [number for number, each in enumerate(data.blueprint.controls) if each.kind == "velocity"]
    limits = np.array([np.abs(data.blueprint.controls[number].range).max() for number in velocities])
    still = np.all(np.abs(data.values[among][:, velocities]) <= _AT_REST * limits, axis=1)
    labels = _movements(rows, still & bool(velocities), signal.seed)
    learned = gate.learn(view, Taught(rows, labels, trials, 0))
    # The weakest cluster may be no stronger than rest, since a force lags its muscles.
    calm = calm_between(learned["means"][0, 0], float(np.median(rows[labels > 0, 0])))
    return {**learned, "calm": np.array([calm])}


def _movements(rows: Rows, still: Mask, seed: int) -> Labels:
    """A regression has no classes. Rest is 0, and other windows fall into a few clusters by shape."""
    from sklearn.cluster import KMeans

    if len(rows) < 2:
        raise TrainingError("No window has all its targets. Check the targets, and --settle.")
    if not _QUIETEST_SHARE / 2 < still.mean() < 1:
        still = rows[:, 0].argsort().argsort() < _QUIETEST_SHARE * len(rows)
    shapes, labels = rows[~still, 1:], np.zeros(len(rows), np.int64)
    count = min(len(np.unique(shapes, axis=0)) // _WINDOWS_OF_A_MOVEMENT + 1, _MOST_MOVEMENTS)
    labels[~still] = 1 + KMeans(count, n_init=3, random_state=seed).fit_predict(shapes)
    return labels
