"""What every member made of trees shares: its arrays, their checks, and the one kernel that runs them."""

import numpy as np

from nervelane.kernels.backends import Array, Backend, Step
from nervelane.kernels.ops import trees as kernel
from nervelane.kernels.ops.trees import Transform, Trees
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import Classifier, Member

_LARGEST = np.finfo(np.float32).max


class TreeMember(Member):
    """Its arrays are those of `to_learned`."""

    def shapes(self, width: int, outputs: int) -> Shapes:
        return {
            "roots": (np.int32, ("trees",)),
            "feature": (np.int32, ("splits",)),
            "threshold": (np.float32, ("splits",)),
            "children": (np.int32, ("splits", 2)),
            "leaves": (np.float32, ("leaves", "columns")),
            "missing_left": (np.uint8, ("splits",)),
            "adds_to": (np.int32, ("trees or none",)),
            "bias": (np.float64, (outputs,)),
            "mean": (np.uint8, (1,)),
            "transform": (np.uint8, (1,)),
        }

    def check_learned(self, learned: Learned, width: int) -> None:
        checked(learned, width)

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        return kernel.bind(backend, from_learned(learned), features, scores)


class TreeClassifier(TreeMember, Classifier):
    """Its `fit` gives `to_learned` of trees with an output for each class, whose scores are probabilities."""

    def check_learned(self, learned: Learned, width: int) -> None:
        trees = checked(learned, width)
        if trees.transform is Transform.IDENTITY and not (
            trees.mean
            and trees.adds_to is None
            and not learned["bias"].any()
            and np.all(trees.leaves >= 0)
            and np.allclose(trees.leaves.sum(axis=1), 1, atol=1e-4)
        ):
            raise ValueError("a leaf doesn't hold probabilities")


def to_learned(trees: Trees) -> Learned:
    """Trees as a model's arrays."""
    missing_left = np.zeros(len(trees.feature)) if trees.missing_left is None else trees.missing_left
    return {
        "roots": trees.roots,
        "feature": trees.feature,
        # A split that only sets missing values apart has an infinite threshold, which no model file may hold.
        "threshold": np.clip(trees.threshold, -_LARGEST, _LARGEST),
        "children": trees.children,
        "leaves": trees.leaves,
        "missing_left": missing_left.astype(np.uint8),
        "adds_to": np.array([] if trees.adds_to is None else trees.adds_to, np.int32),
        "bias": np.zeros(trees.outputs) if trees.bias is None else trees.bias.astype(np.float64),
        "mean": np.array([trees.mean], np.uint8),
        "transform": np.array([trees.transform], np.uint8),
    }


def from_learned(learned: Learned) -> Trees:
    """The reverse of `to_learned`."""
    return Trees(
        roots=learned["roots"],
        feature=learned["feature"],
        threshold=learned["threshold"],
        children=learned["children"],
        leaves=learned["leaves"],
        missing_left=learned["missing_left"] != 0,
        adds_to=learned["adds_to"] if len(learned["adds_to"]) else None,
        bias=learned["bias"],
        mean=bool(learned["mean"][0]),
        transform=Transform(int(learned["transform"][0])),
    )


def checked(learned: Learned, width: int) -> Trees:
    """The trees in arrays of the right shapes. Raises `ValueError` if they aren't safe to run."""
    trees = from_learned(learned)
    if fault := kernel.find_fault(trees, width):
        raise ValueError(fault)
    if np.abs(learned["bias"]).max(initial=0) > _LARGEST:
        raise ValueError("a bias is too large")
    return trees
