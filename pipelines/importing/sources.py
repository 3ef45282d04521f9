"""Finds out which library a file or an object is from."""

import copy
import dataclasses
import math
import os
from pathlib import Path
from typing import Any

from nervelane.pipelines.common.errors import ModelError
from nervelane.pipelines.common.limits import MOST_MODEL_BYTES
from nervelane.pipelines.importing import foreign, from_lightgbm, from_scikit_learn, from_xgboost
from nervelane.pipelines.importing.foreign import ImportedTrees
from nervelane.pipelines.importing.from_scikit_learn import Estimator
from nervelane.pipelines.importing.targets import side_by_side
from nervelane.pipelines.models import sniffing

_ENSEMBLES = ("RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting")
_AS_ONNX = "Export the network as ONNX, as with torch.onnx.export(), and import that file."


def load_trees(source: Any) -> ImportedTrees:
    """Trees from a path, a file's bytes, or an object of scikit-learn, XGBoost or LightGBM.

    A list of those is a regression with one for each target.
    """
    if not isinstance(found := load_any(source), ImportedTrees):
        raise ModelError("This model has no trees. Give it to import_model by itself, with all its targets.")
    return found


def load_any(source: Any) -> ImportedTrees | Estimator | bytes:
    """The same, or another estimator of scikit-learn, or the file of an ONNX network."""
    if isinstance(source, ImportedTrees):
        return source
    if isinstance(source, list | tuple):
        return (
            load_any(source[0]) if len(source) == 1 else side_by_side([load_trees(each) for each in source])
        )
    if isinstance(source, bytes | bytearray):
        return _from_bytes(bytes(source))
    if not isinstance(source, str | os.PathLike):
        return _from_object(source)
    path = Path(source)
    try:
        with path.open("rb") as file:
            return _from_bytes(file.read(MOST_MODEL_BYTES + 1))
    except OSError as error:
        raise ModelError(f"Can't read {path}: {error.strerror}.") from None
    except ModelError as error:
        raise ModelError(f"{path.name}: {error}") from None


def _from_bytes(content: bytes) -> ImportedTrees | bytes:
    if len(content) > MOST_MODEL_BYTES:
        raise ModelError(f"The file is over the limit of {MOST_MODEL_BYTES >> 20} MiB for a model.")
    kind = sniffing.kind_of(content)
    if kind == "onnx":
        return content
    if kind == "zip":
        raise ModelError(f"This is a zip archive, as PyTorch's and Keras's own files are. {_AS_ONNX}")
    if kind == "xgboost":
        return from_xgboost.read(content)
    if kind == "lightgbm":
        return from_lightgbm.read(content)
    if kind == "pickle":
        raise ModelError(sniffing.PICKLE_REFUSAL)
    if kind == "safetensors":
        raise ModelError(
            "This is a safetensors file. A Nervelane model needs no import: use it as it is. "
            f"Weights alone can't be run. {_AS_ONNX}"
        )
    raise ModelError(
        "This is no ONNX network, and not a model of XGBoost (JSON or UBJ) or LightGBM (text). "
        "Write one with save_model(), and not with dump_model(). "
        "XGBoost's old binary format must be loaded there and saved as .json."
    )


def _from_object(model: Any) -> ImportedTrees | Estimator | bytes:
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "torch" in libraries or "keras" in libraries:
        raise ModelError(f"A {type(model).__name__} can't be imported as it is. {_AS_ONNX}")
    if type(model).__name__ == "ModelProto":
        return bytes(model.SerializeToString())
    is_wrapper = hasattr(model, "fit")
    if is_wrapper and "sklearn" in libraries:
        _check_fitted(model)
    if "sklearn" in libraries and type(model).__name__ == "MultiOutputRegressor":
        return load_trees(model.estimators_)
    if "xgboost" in libraries:
        if is_wrapper and model.missing is not None and not math.isnan(model.missing):
            foreign.inexact(
                f"takes {model.missing} for a missing value", "Train it with missing left as NaN."
            )
        booster = model.get_booster() if is_wrapper else model
        found = from_xgboost.read(bytes(booster.save_raw("ubj")), best_iteration=is_wrapper)
    elif "lightgbm" in libraries:
        found = from_lightgbm.read((model.booster_ if is_wrapper else model).model_to_string().encode())
    elif "nervelane" in libraries and hasattr(model, "_grown"):
        return _from_own_estimator(model)
    elif (estimator := from_scikit_learn.read(model)) is not None:
        return estimator
    else:
        found = _from_scikit_learn(model)
    if is_wrapper and found.is_regression == hasattr(model, "classes_"):
        foreign.inexact(f"is a {type(model).__name__} with an objective of another kind", "Use its default.")
    return dataclasses.replace(found, labels=model.classes_.tolist() if hasattr(model, "classes_") else [])


def _check_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise ModelError(f"This {type(model).__name__} is not fitted. Call its fit() first.") from None


def _from_own_estimator(model: Any) -> ImportedTrees:
    trees, is_regression = model._grown.trees, not hasattr(model, "classes_")
    if is_regression:
        trees = trees._replace(bias=model._mean + (0 if trees.bias is None else trees.bias))
    return ImportedTrees(
        library="Nervelane",
        trees=trees,
        width=model.n_features_in_,
        feature_names=list(getattr(model, "feature_names_in_", ())),
        labels=[] if is_regression else model.classes_[model._learned_classes].tolist(),
        is_regression=is_regression,
    )


def _from_scikit_learn(model: Any) -> ImportedTrees:
    from sklearn import dummy, ensemble
    from treelite.sklearn import import_model

    is_regression = not hasattr(model, "classes_")
    # A subclass may predict in its own way.
    known = [getattr(ensemble, kind + task) for kind in _ENSEMBLES for task in ("Classifier", "Regressor")]
    if type(model) not in known:
        raise ModelError(
            f"A {type(model).__name__} can't be imported. From scikit-learn, give a fitted "
            f"{', '.join(f'{kind}Classifier' for kind in _ENSEMBLES)}, or the regressor of that name, "
            "with no pipeline or search around it. Or give a linear model, LinearDiscriminantAnalysis, "
            "an SVM or an MLP, alone or in a Pipeline after scalers."
        )
    if getattr(model, "is_categorical_", None) is not None:
        foreign.no_categories()
    start = getattr(model, "init_", "zero")
    is_constant = isinstance(start, dummy.DummyRegressor) or (
        isinstance(start, dummy.DummyClassifier) and start.strategy == "prior"
    )
    if start != "zero" and not is_constant:
        foreign.inexact("starts from another estimator's answer", "Train it without init.")
    loss = getattr(model, "loss", "squared_error")
    if is_regression and loss not in ("squared_error", "absolute_error", "huber", "quantile"):
        foreign.unknown_objective(str(loss), "squared_error")
    if hasattr(model, "estimators_"):
        # Treelite counts on this setting, which early stopping leaves too high.
        model = copy.copy(model)
        model.n_estimators = len(model.estimators_)
    scale = 2.0 if loss == "exponential" else 1.0
    names = list(getattr(model, "feature_names_in_", ()))
    return foreign.convert(
        import_model, model, is_regression, scale, library="scikit-learn", feature_names=names
    )
