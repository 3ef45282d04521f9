"""Another library's trees as the kernel's, by way of Treelite."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import trees as kernel
from nervelane.kernels.ops.trees import Nodes, Transform, Trees
from nervelane.pipelines.common.errors import MismatchError, ModelError
from nervelane.pipelines.common.limits import MOST_CLASSES, MOST_FEATURES

_LESS = 2
"""Treelite's number for the comparison `<`. All else that gets here is `<=`."""


@dataclass(frozen=True, kw_only=True)
class ImportedTrees:
    """Get one from `load_trees`. Public: `library`, `width`, `warnings`, `predict_proba`, `predict`."""

    library: str
    trees: Trees
    width: int
    """How many features a row has."""
    feature_names: Sequence[str] = ()
    labels: Sequence[Any] = ()
    """What the library calls each output, where it knows."""
    warnings: Sequence[str] = ()
    is_regression: bool = False

    def __post_init__(self) -> None:
        trees = self.trees
        if not 2 - self.is_regression <= trees.outputs <= MOST_CLASSES or self.width > MOST_FEATURES:
            raise ModelError(
                f"The model has {trees.outputs} classes and {self.width} features. "
                f"It may have 2 to {MOST_CLASSES} classes, and up to {MOST_FEATURES} features."
            )
        if fault := kernel.find_fault(trees, self.width):
            damaged(fault)
        numbers = np.r_[trees.leaves.ravel(), [] if trees.bias is None else trees.bias]
        if np.isnan(trees.threshold).any() or not np.isfinite(numbers).all():
            damaged("it holds a value that is not finite")
        if len(self.feature_names) not in (0, self.width):
            damaged(f"it names {len(self.feature_names)} of {self.width} features")

    def predict_proba(self, rows: ArrayLike, *, backend: str = "auto") -> NDArray[np.float32]:
        """(rows, classes), from the kernel that runs live. Rows become float32, and NaN is missing."""
        if self.is_regression:
            raise ModelError("These trees are a regression, which has no probabilities. Call predict().")
        return self._scores(rows, backend)

    def predict(self, rows: ArrayLike, *, backend: str = "auto") -> NDArray[np.float32]:
        """The same for a regression: (rows, targets)."""
        if not self.is_regression:
            raise ModelError("These trees classify. Call predict_proba().")
        return self._scores(rows, backend)

    def _scores(self, rows: ArrayLike, backend: str) -> NDArray[np.float32]:
        array = np.asarray(rows)
        if array.ndim != 2 or array.shape[1] != self.width or array.dtype.kind not in "iuf":
            raise MismatchError(
                f"The trees expect numbers of shape (rows, {self.width}), "
                f"but got {array.dtype} of shape {array.shape}."
            )
        return kernel.predict(get_backend(backend), self.trees, array)


def damaged(fault: str) -> NoReturn:
    """Refuse a file that its library can't have written."""
    raise ModelError(f"The model is damaged or cut short: {fault}. Save it again with save_model().")


def inexact(what: str, remedy: str) -> NoReturn:
    """Refuse a sound model that the kernel would get wrong."""
    raise ModelError(f"The model {what}, which Nervelane can't evaluate exactly. {remedy}")


def several_labels() -> NoReturn:
    """Refuse a classifier of more than one question."""
    inexact("predicts several targets at once", "Train it on one column of labels.")


def no_categories() -> NoReturn:
    """Refuse splits on sets of values."""
    inexact("has categorical splits", "Train it with every feature as a number.")


def unknown_objective(objective: str, choices: str) -> NoReturn:
    """Refuse an objective whose sums become probabilities or values by a rule that isn't known here."""
    inexact(f'has the objective "{objective}"', f"Train it with {choices}.")


def check_sizes(trees: int, classes: int) -> None:
    """Before Treelite allocates by them."""
    if not trees:
        raise ModelError("The model has no trees. Train it before you save it.")
    if not 1 <= classes <= MOST_CLASSES:
        raise ModelError(f"The model has {classes} classes, and the limit is {MOST_CLASSES}.")


def check_tree(children: NDArray[np.int64], nodes: int) -> None:
    """Treelite trusts a file's links, and may crash or never end on false ones. Node 0 is the root."""
    if np.any((children < 1) | (children >= nodes)) or len(np.unique(children)) < len(children):
        damaged("a tree's links don't form a tree")


def convert(
    load: Callable[[Any], Any], source: Any, is_regression: bool, scale: float = 1.0, **about: Any
) -> ImportedTrees:
    """The model that Treelite's `load` makes of `source`. `about` has the fields that Treelite lacks."""
    from treelite import TreeliteError

    try:
        model = load(source)
    except (TreeliteError, UnicodeDecodeError) as error:
        reason = re.sub(r"^\[.*?\] \S+:\d+: ", "", str(error).strip().partition("\n")[0]).rstrip(".")[:300]
        raise ModelError(
            f"Treelite can't read the model: {reason}. "
            "If the file is whole and its library is newer than Treelite, upgrade Treelite."
        ) from None
    header = model.get_header_accessor().get_field
    if header("num_target")[0] != 1 and not is_regression:
        several_labels()
    columns = int(np.prod(header("leaf_vector_shape")))
    grown = [_nodes(model.get_tree_accessor(index).get_field, columns) for index in range(model.num_tree)]
    trees = (
        _regressor(header, grown, columns) if is_regression else _classifier(header, grown, columns, scale)
    )
    return ImportedTrees(trees=trees, width=model.num_feature, is_regression=is_regression, **about)


def _regressor(header: Callable[[str], Any], grown: list[Nodes], columns: int) -> Trees:
    if (finish := header("postprocessor")) != "identity":
        inexact(f'ends in the function "{finish}"', "Train it with the squared error.")
    with np.errstate(over="ignore", invalid="ignore"):
        return kernel.from_nodes(grown)._replace(
            adds_to=np.array(header("target_id"), np.int32) if columns == 1 else None,
            bias=np.array(header("base_scores"), np.float64),
            mean=bool(header("average_tree_output")[0]),
        )


def _classifier(header: Callable[[str], Any], grown: list[Nodes], columns: int, scale: float) -> Trees:
    classes, finish = int(header("num_class")[0]), header("postprocessor")
    if finish == "identity_multiclass" and header("average_tree_output")[0] and columns == classes:
        return kernel.from_nodes(grown)
    if finish not in ("sigmoid", "softmax", "multiclass_ova") or (finish == "sigmoid") != (classes == 1):
        inexact(f'ends in the function "{finish}" for {classes} outputs', "Train it with a logistic loss.")

    # The sigmoid's steepness and the mean of a random-forest mode are factors, and go into the leaves.
    adds_to, bias = np.array(header("class_id"), np.int32), np.array(header("base_scores"), np.float64)
    scale *= 1.0 if finish == "softmax" else float(header("sigmoid_alpha")[0])
    per_leaf = scale / (len(grown) * columns / classes if header("average_tree_output")[0] else 1)
    with np.errstate(over="ignore", invalid="ignore"):
        trees = kernel.from_nodes([tree._replace(values=per_leaf * tree.values) for tree in grown])
    if classes == 1:
        adds_to, bias = adds_to + 1, np.r_[0.0, bias]
    return trees._replace(
        adds_to=adds_to if columns == 1 else None,
        bias=scale * bias,
        mean=False,
        transform=Transform.SIGMOID if finish == "multiclass_ova" else Transform.SOFTMAX,
    )


def _nodes(field: Callable[[str], Any], columns: int) -> Nodes:
    if field("has_categorical_split")[0]:
        no_categories()
    left, threshold = np.array(field("cleft")), np.array(field("threshold"))
    # In the threshold's own type, x < t is x <= the number just below t.
    with np.errstate(over="ignore", invalid="ignore"):
        threshold = np.where(field("cmp") == _LESS, np.nextafter(threshold, -np.inf), threshold)
    values, vectors = np.zeros((len(left), columns)), field("leaf_vector")
    if len(vectors):
        begins = field("leaf_vector_begin")[left < 0, None].astype(int)
        values[left < 0] = vectors[begins + np.arange(columns)]
    else:
        values[:, 0] = field("leaf_value")
    right, feature, missing_left = (
        np.array(field(name)) for name in ("cright", "split_index", "default_left")
    )
    return Nodes(left, right, feature, threshold, missing_left, values)
