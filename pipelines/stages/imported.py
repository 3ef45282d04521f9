"""What every imported member records, and trees that another library grew."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step, in_order
from nervelane.kernels.ops import linear
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.common.arrays import Learned, Shapes, check_sizes
from nervelane.pipelines.common.errors import RecipeError
from nervelane.pipelines.common.settings import Text
from nervelane.pipelines.stages.base import Classifier, Examples, Regressor, Stage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.trees import TreeClassifier, TreeMember

_CANNOT_TRAIN = (
    "The stage `{}` can't be trained here. Choose another, or train it in its own library "
    "on the output of `nervelane export-features`, and bring it back with `nervelane import-model`."
)


class _Record(Stage):
    """Only `import-model` makes this stage. Its keys are a record of the import, and no settings."""

    library: Text | None = None
    warning: str = Field("", max_length=2000)

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        facts = self.model_dump(include={"library", "checked_accuracy", "checked_r2"})
        facts |= {"trees": len(learned["roots"])} if "roots" in learned else {}
        return facts | ({"warning": self.warning} if self.warning else {})


class CheckedClassifier(_Record):
    """The record of one that classifies."""

    checked_accuracy: float | None = Field(None, ge=0, le=1)
    """The balanced accuracy on the rows of the features file, which it may well have learned from."""


class CheckedRegressor(_Record):
    """The record of a regression."""

    checked_r2: float | None = Field(None, le=1)
    """The mean R² on the rows of the features file, which it may well have learned from."""


class FixedClassifier(CheckedClassifier, Classifier):
    """One that only its own library can train."""

    def fit(self, examples: Examples) -> Learned:
        raise RecipeError(_CANNOT_TRAIN.format(self.stage))


class FixedRegressor(CheckedRegressor, Regressor):
    """The same of a regression."""

    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        raise RecipeError(_CANNOT_TRAIN.format(self.stage))


class Imported(FixedClassifier, TreeClassifier):
    """Imported trees that classify."""

    stage: Literal["imported"] = "imported"


class ImportedRegressor(TreeMember, FixedRegressor):
    """Imported trees that give each control in its own unit. `ranges` turns those into shares."""

    stage: Literal["imported"] = "imported"

    def shapes(self, width: int, outputs: int) -> Shapes:
        return {**super().shapes(width, outputs), "ranges": (np.float64, (outputs, 2))}

    def check_learned(self, learned: Learned, width: int) -> None:
        super().check_learned(learned, width)
        check_sizes({name: learned[name] for name in ("leaves", "ranges")}, 1e20)
        if np.diff(learned["ranges"]).min() < 1e-15:
            raise ValueError("a range doesn't rise")

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        (low, high), values = learned["ranges"].T, backend.zeros(scores.shape, np.float32)
        scaling = np.diag(1 / (high - low)), -low / (high - low)
        to_shares = linear.bind(backend, *scaling, values, scores, softmax=False)
        return in_order([super().bind(backend, learned, features, values), to_shares])
