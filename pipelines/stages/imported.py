"""Trees that another library grew."""

from typing import Any, Literal

from pydantic import Field

from nervelane.pipelines.errors import RecipeError
from nervelane.pipelines.settings import Text
from nervelane.pipelines.stages.base import Examples, Layout, Learned
from nervelane.pipelines.stages.trees import TreeClassifier


class Imported(TreeClassifier):
    """Only `import-model` makes this stage. Its keys are a record of the import, and no settings."""

    stage: Literal["imported"] = "imported"
    library: Text | None = None
    checked_accuracy: float | None = Field(None, ge=0, le=1)
    """The balanced accuracy on the rows of the features file, which the trees may well have learned from."""
    warning: str = Field("", max_length=2000)

    def fit(self, examples: Examples) -> Learned:
        raise RecipeError(
            "The classifier `imported` can't be trained here. Choose another, or train it in its own library "
            "on the output of `nervelane export-features`, and bring it back with `nervelane import-model`."
        )

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        facts = {
            "library": self.library,
            "trees": len(learned["roots"]),
            "checked_accuracy": self.checked_accuracy,
        }
        return facts | ({"warning": self.warning} if self.warning else {})
