"""A model: a recipe, its learned arrays, and the input that it expects."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from nervelane.kernels.ops import quality
from nervelane.pipelines.channels.matching import Input
from nervelane.pipelines.common.arrays import Learned, Shapes, check_shapes
from nervelane.pipelines.common.controls import SPEED, Control, safe_value
from nervelane.pipelines.common.errors import ModelError, RecipeError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.common.settings import Settings, Text, listed
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.budget import delay_budget_ms
from nervelane.pipelines.models.memory import MEMORY_KEY, check_memory, memory_shapes
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.models.quality import limits_in_force
from nervelane.pipelines.recipes.recipe import SPEED_KEY, Recipe, feature_width, laid_out, lay_out, stages
from nervelane.pipelines.stages.base import ChannelStage, Member

QUALITY_KEY = "quality"
"""The key of the signal-quality limits, beside the stages' keys."""


class Blueprint(Settings):
    """All of a model but its arrays."""

    recipe: Recipe
    input: Input
    classes: tuple[Text, ...] = Field(max_length=MOST_CLASSES)
    rest: Text | None
    controls: tuple[Control, ...] = Field((), max_length=MOST_CLASSES)
    """A regression's, which has no classes."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (
            (self.classes or not self.controls)
            if self.recipe.regressors
            else (self.controls or len(self.classes) < 2)
        ):
            raise ValueError("classifiers need two classes or more, and regressors need controls")
        names = [*self.classes, *(control.name for control in self.controls)]
        if len(set(names)) < len(names):
            raise ValueError(f"two {'classes' if self.classes else 'controls'} have the same name")
        if self.rest is not None and self.rest not in self.classes:
            raise ValueError(f'the rest class "{self.rest}" is not among the classes')
        if self.recipe.rest_gate and self.rest is None:
            raise ValueError("The rest gate needs a rest class. Name one with --rest")
        return self


class Model:
    """Get one from `train` or `load_model`. It is checked in full, so any `Model` is safe for the kernels.

    Public: `id`, `recipe`, `classes`, `rest`, `channels`, `rate_hz`, `unit`, `describe` and `shareable`.
    """

    def __init__(self, blueprint: Blueprint, learned: Mapping[str, Learned]) -> None:
        self.blueprint = blueprint
        self.recipe, self.classes, self.rest = blueprint.recipe, blueprint.classes, blueprint.rest
        self.controls = (SPEED,) if self.recipe.speed else blueprint.controls
        self.safe_controls = {control.name: safe_value(control.kind) for control in self.controls}
        self.outputs = len(self.classes or self.controls)
        self.input = blueprint.input
        self.channels, self.rate_hz, self.unit = self.input.channels, self.input.rate_hz, self.input.unit
        try:
            self.layout = lay_out(self.recipe, self.channels, self.rate_hz)
        except RecipeError as error:
            raise ModelError(f"The model's recipe doesn't fit its input. {error}") from None
        self.width = feature_width(self.recipe, self.layout)

        keys = [*(key for key, _ in stages(self.recipe)), QUALITY_KEY, MEMORY_KEY, PROVENANCE_KEY]
        if strays := set(learned).difference(keys):
            raise ModelError(
                f"The model has arrays for stages that it doesn't have: {listed(sorted(strays))}."
            )
        self.learned: dict[str, Learned] = {
            key: {name: np.array(array, order="C") for name, array in learned.get(key, {}).items()}
            for key in keys
        }
        self._check_arrays()
        self.limits, self.used = limits_in_force(self.learned[QUALITY_KEY])
        # Only the settings that differ from their defaults count, so a new setting changes no model's id.
        settings = blueprint.model_dump(mode="json", exclude_defaults=True)
        settings["stages"] = [stage.stage for _, stage in stages(self.recipe)]
        self.id = checksum(settings, self.arrays)[:16]

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every learned array, under its stage's key and its own name."""
        return {
            f"{key}.{name}": array for key, group in self.learned.items() for name, array in group.items()
        }

    @property
    def purpose(self) -> str:
        """Its classes, or else its controls, in words."""
        controls = (f"{c.name} (a {c.kind} from {c.range[0]:.4g} to {c.range[1]:.4g})" for c in self.controls)
        return ", ".join(self.classes or controls)

    def shareable(self) -> "Model":
        """A model that decides alike, and holds none of the wearer's signal. It can't be adapted."""
        own = {key: stage.without_signal(self.learned[key]) for key, stage in stages(self.recipe)}
        return Model(self.blueprint, self.learned | own | {MEMORY_KEY: {}})

    def describe(self) -> dict[str, Any]:
        """The model as JSON values."""
        fits = [
            {"key": key, "stage": stage.stage, **facts}
            for key, stage, layout in laid_out(self.recipe, self.layout)
            if (facts := stage.describe(self.learned[key], layout))
        ]
        warnings = [fit["warning"] for fit in fits if "warning" in fit]
        if unused := [name for name, is_used in zip(self.channels, self.used, strict=True) if not is_used]:
            warnings.append(
                f"The model does without {listed(unused)}, since the signal there was faulty in training. "
                "Mend the electrodes, and calibrate again."
            )
        return {
            "model_id": self.id,
            "classes": list(self.classes),
            "rest": self.rest,
            "controls": {each.name: {"kind": each.kind, "range": list(each.range)} for each in self.controls},
            "channels": list(self.channels),
            "unused_channels": unused,
            "rate": self.rate_hz,
            "unit": self.unit,
            "window_ms": 1000 * self.layout.window / self.rate_hz,
            "hop_ms": 1000 * self.layout.hop / self.rate_hz,
            "delay_budget_ms": delay_budget_ms(self),
            "features": self.width,
            "recipe": self.recipe.model_dump(mode="json"),
            "fits": fits,
            "warnings": warnings,
        }

    def _check_arrays(self) -> None:
        what = QUALITY_KEY
        try:
            limits: Shapes = {"limits": (np.float32, (quality.LIMITS, len(self.channels)))}
            if "used" in self.learned[QUALITY_KEY]:
                limits = {**limits, "used": (np.bool_, (len(self.channels),))}
            check_shapes(self.learned[QUALITY_KEY], limits)
            if marks := self.learned[what := PROVENANCE_KEY]:
                check_shapes(marks, provenance.SHAPES)
            for key, stage, layout in laid_out(self.recipe, self.layout):
                what, learned = f"{key} ({stage.stage})", self.learned[key]
                if isinstance(stage, Member):
                    check_shapes(learned, stage.shapes(self.width, self.outputs))
                    stage.check_learned(learned, self.width)
                elif isinstance(stage, ChannelStage):
                    check_shapes(learned, stage.shapes(layout))
                    stage.check_learned(learned, layout)
                if key == SPEED_KEY and len(learned["bias"]) != self.outputs:
                    raise ValueError("it needs an effort for each class")
            if memory := self.learned[what := MEMORY_KEY]:
                check_shapes(memory, memory_shapes(self.layout, len(self.classes)))
                check_memory(memory, self.layout)
        except ValueError as error:
            raise ModelError(f"The model's stage {what} is not valid: {error}.") from None


def checksum(settings: Any, arrays: Mapping[str, NDArray[Any]]) -> str:
    """The SHA-256 of JSON values and named arrays."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
