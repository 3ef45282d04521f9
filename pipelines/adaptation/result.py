"""What `adapt` and `learn` return."""

from dataclasses import dataclass, field
from typing import Any, Literal

from nervelane.pipelines.models.model import Model


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """A new model, and how it compares with the old one."""

    model: Model
    old_model_id: str
    labels: bool = True
    """Whether the recordings' labels were used. If not, the accuracies are against model-made ones."""
    rotation: float = 0.0
    """What channel c heard in training, channel c + `rotation` hears now, around the armband."""
    flipped: bool = False
    """Then it is channel `rotation` - c, counted from 0."""
    class_windows: dict[str, int]
    """How many new windows each class had."""
    measure: Literal["balanced_accuracy", "r2"] = "balanced_accuracy"
    """What the two accuracies are. A regression has an R²."""
    old_accuracy: float | None
    """Balanced, on held-out windows. None where there are none, as when only background is added."""
    new_accuracy: float | None
    """On the same windows, of a fit made without them. `model` has learned from them too."""
    held_out_windows: int
    is_better: bool
    """Whether the comparison speaks for the new model."""
    comparison: str
    """The same in words, with its limits."""
    mixed_up: list[str] = field(default_factory=list)
    """Classes that seem to have traded places. The new model is then not called better."""
    warnings: list[str] = field(default_factory=list)

    def describe(self) -> dict[str, Any]:
        """All but the model, as JSON values."""
        return {name: value for name, value in vars(self).items() if name != "model"}
