"""Makes a member of a scikit-learn estimator that isn't made of trees."""

import functools
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, get_backend
from nervelane.kernels.learners.probabilities import sharpness
from nervelane.kernels.ops import network
from nervelane.kernels.ops.growth import balanced_weights
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.importing import checks, foreign, naming
from nervelane.pipelines.importing.assembling import Part, in_shares
from nervelane.pipelines.importing.features import Features
from nervelane.pipelines.importing.from_scikit_learn import Estimator, Pairs
from nervelane.pipelines.stages.base import Member
from nervelane.pipelines.stages.imported_layers import ImportedLayers, ImportedLayersRegressor, ImportedSvm

_COMPARED_ROWS = 200
_TOLERANCE = 1e-3
_OWN_PROBABILITIES = (
    "The estimator's own probabilities aren't a softmax, or it has none. "
    "These were fitted to the exported rows, and are too sure if it learned from them."
)


def part_of(
    source: Estimator, table: Features, classes: Sequence[str] | None, *, check: bool, backend: str
) -> Part:
    """The estimator's own answers on some exported rows show that it was read rightly."""
    who = checks.Subject(source.name, "If the features were scaled first, put that scaler into a Pipeline. ")
    original, device, last = source.original, get_backend(backend), source.last
    labels = original.classes_.tolist() if hasattr(original, "classes_") else []
    naming.check_kind(who, not labels, table)
    outputs = len(last.ends if isinstance(last, Pairs) else last[0])
    names = naming.classes_of(who, outputs, labels, table, classes)
    columns = naming.columns_of(
        who, len(source.centre), list(getattr(original, "feature_names_in_", ())), table
    )
    stage, arrays = _member(source, columns, table.front.width, is_regression=not names)

    def run(member: Member, learned: Learned, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return network.apply(device, functools.partial(member.bind, device, learned), rows, outputs)

    some, notes = table.features[:: len(table.features) // _COMPARED_ROWS + 1], []
    theirs = _their_answers(original, some[:, columns], "predict_proba" if names else "predict")
    truths = checks.renumbered(table.labels, table.class_names, names)
    if isinstance(stage, ImportedSvm):
        if isinstance(last, Pairs) and last.slopes is None:
            arrays, notes = _with_slopes(stage, arrays, table.features, truths, device), [_OWN_PROBABILITIES]
    elif theirs is None or not np.allclose(
        run(stage, arrays, some), theirs, _TOLERANCE, _TOLERANCE * np.std(theirs) + 1e-4
    ):
        if not names:
            foreign.inexact("is not linear in its last layer", "Train it with the squared error.")
        margins = run(
            ImportedLayersRegressor(hidden=stage.hidden, activation=stage.activation), arrays, table.features
        )
        factor, notes = _sharpness(margins, truths), [_OWN_PROBABILITIES]
        arrays = {**arrays, "weights": factor * arrays["weights"], "bias": factor * arrays["bias"]}
    record = checks.record(who, table, names, run(stage, arrays, table.features) if check else None, notes)
    arrays = arrays if names else in_shares(arrays, table.front.blueprint.controls)
    return Part(stage.model_copy(update={"library": "scikit-learn", **record}), arrays, names)


def _member(
    source: Estimator, columns: list[int], width: int, *, is_regression: bool
) -> tuple[ImportedLayers | ImportedLayersRegressor | ImportedSvm, Learned]:
    def widened(array: NDArray[np.float64], dtype: type[np.floating] = np.float32) -> NDArray[Any]:
        wide = np.zeros((*array.shape[:-1], width), dtype)
        wide[..., columns] = array
        return wide

    last, kind = source.last, ImportedLayersRegressor if is_regression else ImportedLayers
    scaling = {"centre": widened(source.centre), "scales": widened(source.scales)}
    layers = [
        {
            "units": units.astype(np.float32) if number else widened(units),
            "offsets": offsets.astype(np.float32),
        }
        for number, (units, offsets) in enumerate(source.hidden)
    ]
    if isinstance(last, Pairs):
        slopes = np.ones(len(last.bias)) if last.slopes is None else last.slopes
        pairs: dict[str, NDArray[Any]] = last._asdict()
        pairs |= {"ends": last.ends.astype(np.int32), "slopes": slopes}
        return ImportedSvm(activation=source.activation), scaling | layers[0] | pairs
    weights, bias = last
    if not layers:
        weights = weights * source.scales
        return kind(), {"weights": widened(weights, np.float64), "bias": bias - weights @ source.centre}
    hidden = {
        f"{name}{number}": array for number, layer in enumerate(layers) for name, array in layer.items()
    }
    stage = kind(hidden=tuple(len(layer["units"]) for layer in layers), activation=source.activation)
    return stage, scaling | hidden | {"weights": weights, "bias": bias}


def _their_answers(model: Any, rows: NDArray[np.float32], method: str) -> NDArray[np.float64] | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The rows have no names.
        if not hasattr(model, method):
            return None
        return np.asarray(getattr(model, method)(rows.astype(np.float64))).reshape(len(rows), -1)


def _sharpness(margins: NDArray[Any], labels: NDArray[np.int64]) -> float:
    known = labels >= 0
    if not known.any():
        return 1.0
    return sharpness(margins[known].astype(np.float64), labels[known], balanced_weights(labels[known]))


def _with_slopes(
    stage: ImportedSvm,
    arrays: Learned,
    rows: NDArray[np.float32],
    labels: NDArray[np.int64],
    backend: Backend,
) -> Learned:
    bind = functools.partial(stage.bind, backend, arrays, coupled=False)
    margins = network.apply(backend, bind, rows, len(arrays["bias"]))
    slopes = [
        _sharpness(np.c_[own, 0 * own], np.select([labels == one, labels == other], [0, 1], -1))
        for own, (one, other) in zip(
            margins.T, itertools.combinations(range(len(arrays["ends"])), 2), strict=True
        )
    ]
    return {**arrays, "slopes": np.array(slopes)}
