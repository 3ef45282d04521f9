"""A model: a recipe, its learned arrays, and the input that it expects."""

import functools
import hashlib
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import quality
from nervelane.pipelines.channels.matching import Input
from nervelane.pipelines.common.arrays import Learned, Shapes, check_shapes
from nervelane.pipelines.common.controls import SPEED, Control, safe_value
from nervelane.pipelines.common.errors import ModelError, RecipeError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.common.settings import Settings, Text, listed
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.budget import delay_budget_ms
from nervelane.pipelines.models.memory import (
    EXAMPLES_KEY,
    MEMORY_KEY,
    USE_KEY,
    Snippets,
    check_examples,
    check_memory,
    check_use,
    memory_shapes,
)
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.models.quality import limits_in_force
from nervelane.pipelines.models.weighing import WEIGHING_KEY, Weighing, check_weighing
from nervelane.pipelines.recipes.joints import classes_of
from nervelane.pipelines.recipes.networks import added_width, columns_of
from nervelane.pipelines.recipes.recipe import (
    GATE_KEY,
    SPEED_KEY,
    Recipe,
    baseline_of,
    feature_width,
    gives_rates,
    is_combination,
    keeps_offset,
    lacks_gate,
    laid_out,
    stages,
)
from nervelane.pipelines.recipes.sizing import lay_out
from nervelane.pipelines.stages.base import ChannelStage, Member
from nervelane.pipelines.stages.beats import HEART_RATE
from nervelane.pipelines.stages.onnx import Onnx
from nervelane.pipelines.stages.rest_gate import RestGate, Taught
from nervelane.pipelines.stages.signal import TrainingSignal

QUALITY_KEY = "quality"
"""The key of the signal-quality limits, beside the stages' keys."""


class Blueprint(Settings):
    """All of a model but its arrays."""

    recipe: Recipe
    input: Input
    classes: tuple[Text, ...] = Field(max_length=MOST_CLASSES)
    rest: Text | None
    controls: tuple[Control, ...] = Field((), max_length=MOST_CLASSES)
    """A regression's, which has no classes, or a classifier's forces."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        regresses = self.controls and not self.classes
        classifies = len(self.classes) > 1 and bool(self.controls) == self.recipe.forces
        if not (regresses if self.recipe.regressors else classifies):
            raise ValueError("classifiers need two classes or more, and regressors need controls")
        controls = [control.name for control in controls_of(self)]
        for kind, names in (("classes", self.classes), ("controls", controls)):
            if len(set(names)) < len(names):
                raise ValueError(f"two {kind} have the same name")
        if (joints := self.recipe.joints) is not None:
            moves = [name for name in self.classes if name != self.rest]
            if self.rest is None or set(moves) != set(classes_of(joints, moves, ())):
                raise ValueError("the classes must be rest, the joints' movements, and combinations of those")
        if self.rest is not None and self.rest not in self.classes:
            raise ValueError(f'the rest class "{self.rest}" is not among the classes')
        if self.recipe.brief and self.rest is None:
            raise ValueError("brief gestures need a rest class")
        return self


def controls_of(blueprint: Blueprint) -> tuple[Control, ...]:
    """All that a message has."""
    if blueprint.recipe.epochs == "beats":
        return (HEART_RATE,)
    if joints := blueprint.recipe.joints:
        return tuple(Control(name=n, kind="velocity", range=(1 - len(own), 1)) for n, own in joints.items())
    return (SPEED, *blueprint.controls) if blueprint.recipe.speed else blueprint.controls


class Model:
    """Get one from `train` or `load_model`. It is checked in full, so any `Model` is safe for the kernels.

    Public: `id`, `recipe`, `classes`, `rest`, `channels`, `rate_hz`, `unit`, `describe` and `shareable`.
    """

    def __init__(self, blueprint: Blueprint, learned: Mapping[str, Learned]) -> None:
        self.blueprint = blueprint
        self.recipe, self.classes, self.rest = blueprint.recipe, blueprint.classes, blueprint.rest
        self.controls = controls_of(blueprint)
        self.safe_controls = {control.name: safe_value(control.kind) for control in self.controls}
        self.outputs = len(self.classes or self.controls)
        self.rest_number = self.classes.index(self.rest) if self.rest else None if self.classes else 0
        """Of the rest class. A regression's rest gate has classes of its own, and rest is the first."""
        self.input = blueprint.input
        self.channels, self.rate_hz, self.unit = self.input.channels, self.input.rate_hz, self.input.unit
        try:
            self.layout = lay_out(self.recipe, self.channels, self.rate_hz)
        except RecipeError as error:
            raise ModelError(f"The model's recipe doesn't fit its input. {error}") from None
        self.width = feature_width(self.recipe, self.layout)

        keys = [*dict(stages(self.recipe)), QUALITY_KEY, MEMORY_KEY, USE_KEY, EXAMPLES_KEY, PROVENANCE_KEY]
        keys.append(WEIGHING_KEY)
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
        self.id = checksum(identity(blueprint), self.arrays)[:16]

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every learned array, under its stage's key and its own name."""
        return {
            f"{key}.{name}": array for key, group in self.learned.items() for name, array in group.items()
        }

    @property
    def purpose(self) -> str:
        """Its classes, or else its controls, in words."""
        if baseline_of(self.recipe):
            return f"{', '.join(control.name for control in self.controls)}, against a baseline"
        if gives_rates(self.recipe):
            return f"the firings and rates of {self.outputs} motor units"
        controls = (f"{c.name} (a {c.kind} from {c.range[0]:.4g} to {c.range[1]:.4g})" for c in self.controls)
        names = [name for name in self.classes if not is_combination(self.recipe, name)]
        return ", ".join([*names, *controls] if self.recipe.joints or self.blueprint.controls else names)

    @property
    def has_gate(self) -> bool:
        """Whether it has a rest gate, or remembers enough to get one."""
        remembers = bool(self.learned[MEMORY_KEY])
        return bool(self.recipe.rest_gate) or (remembers and lacks_gate(self.recipe, self.channels))

    @functools.cached_property
    def gate(self) -> Learned:
        """The rest gate's arrays, if any. A model stored without them learns them from its snippets."""
        if self.learned.get(GATE_KEY) or not self.has_gate:
            return self.learned.get(GATE_KEY, {})
        snippets, stage = Snippets.of(self.learned[MEMORY_KEY]), RestGate()
        signal = snippets.as_signal(TrainingSignal(get_backend("cpu"), self.layout, 0, [], []))
        view = stage.view(self.layout, self.used, has_offset=keeps_offset(self.recipe))
        labels, owners = snippets.labels[snippets.owners].astype(np.int64), snippets.owners
        return stage.learn(view, Taught(stage.signatures(view, signal), labels, owners, self.rest_number))

    @functools.cached_property
    def weighing(self) -> Weighing:
        """Turns a classifier's probabilities into evidence."""
        return Weighing(self.learned[WEIGHING_KEY], self.classes, self.rest_number, self.layout)

    @property
    def calm(self) -> float | None:
        """The rest gate's level under which the muscles are at rest, if there is a gate."""
        return float(self.gate["calm"][0]) if self.gate else None

    def with_own_gate(self) -> "Model":
        """A model that decides alike, and needs no snippets for that."""
        if self.learned.get(GATE_KEY) or not self.has_gate:
            return self
        recipe = self.recipe.model_copy(update={"rest_gate": RestGate()})
        blueprint = self.blueprint.model_copy(update={"recipe": recipe})
        return Model(blueprint, self.learned | {GATE_KEY: self.gate})

    def shareable(self) -> "Model":
        """A model that decides alike, and holds none of the wearer's signal. It can't be adapted."""
        whole = self.with_own_gate()
        own = {key: stage.without_signal(whole.learned[key]) for key, stage in stages(whole.recipe)}
        return Model(whole.blueprint, whole.learned | own | {MEMORY_KEY: {}, USE_KEY: {}, EXAMPLES_KEY: {}})

    def describe(self) -> dict[str, Any]:
        """The model as JSON values."""
        fits = [
            {"key": key, "stage": stage.stage, **facts}
            for key, stage, layout in laid_out(self.recipe, self.layout)
            if (key != GATE_KEY or self.learned[key]) and (facts := stage.describe(self.learned[key], layout))
        ]
        warnings = [fit["warning"] for fit in fits if "warning" in fit]
        if unused := [name for name, is_used in zip(self.channels, self.used, strict=True) if not is_used]:
            warnings.append(
                f"The model does without {listed(unused)}, since the signal there was faulty in training. "
                "Mend the electrodes, and calibrate again."
            )
        if not self.has_gate and lacks_gate(self.recipe, self.channels):
            warnings.append(
                "The model remembers too little to get a rest gate, so it takes any movement for one that it "
                "was taught. Train it again, or export its features and import it again."
            )
        if self.recipe.selects and not self.learned[WEIGHING_KEY]:
            warnings.append(
                "The model's answers were never measured on held-out trials, so its selections may not keep "
                "their error rate. Train it here, on two trials of each class or more."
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
            "rest_gate": self.has_gate,
            "updates_from_use": int(self.learned[USE_KEY].get("updates", [0])[0]),
            "recipe": self.recipe.model_dump(mode="json"),
            "fits": fits,
            "warnings": warnings,
        }

    def _check_arrays(self) -> None:
        row_width = self.width + added_width(self.recipe)
        what, further = QUALITY_KEY, len(self.recipe.joints or self.blueprint.controls)
        try:
            limits: Shapes = {"limits": (np.float32, (quality.LIMITS, len(self.channels)))}
            if "used" in self.learned[QUALITY_KEY]:
                limits = {**limits, "used": (np.bool_, (len(self.channels),))}
            check_shapes(self.learned[QUALITY_KEY], limits)
            if marks := self.learned[what := PROVENANCE_KEY]:
                check_shapes(marks, provenance.SHAPES)
            for key, stage, layout in laid_out(self.recipe, self.layout):
                what, learned = f"{key} ({stage.stage})", self.learned[key]
                if key == GATE_KEY and not learned and self.learned[MEMORY_KEY]:
                    continue
                if isinstance(stage, Member):
                    columns = columns_of(self.recipe, stage, row_width)
                    check_shapes(learned, stage.shapes(columns.stop - columns.start, self.outputs))
                    stage.check_learned(learned, self.width)
                elif isinstance(stage, Onnx):
                    stage.check_arrays(learned)
                elif isinstance(stage, ChannelStage):
                    check_shapes(learned, stage.shapes(layout))
                    stage.check_learned(learned, layout)
                if key == SPEED_KEY and len(learned["bias"]) != self.outputs * (1 + further):
                    raise ValueError("it needs an effort for each class")
                if key == GATE_KEY and self.classes and len(learned["means"]) != self.outputs:
                    raise ValueError("it needs a signature for each class")
            if examples := self.learned[what := EXAMPLES_KEY]:
                check_examples(examples, row_width, len(self.classes), len(self.controls))
            if memory := self.learned[what := MEMORY_KEY]:
                check_shapes(memory, memory_shapes(self.layout, len(self.classes)))
                check_memory(memory, self.layout)
            if use := self.learned[what := USE_KEY]:
                check_use(use, memory, self.learned.get(GATE_KEY, {}), self.layout)
            if weighing := self.learned[what := WEIGHING_KEY]:
                check_weighing(weighing, len(self.classes))
        except ValueError as error:
            raise ModelError(f"The model's stage {what} is not valid: {error}.") from None


def identity(blueprint: Blueprint) -> dict[str, Any]:
    """What a model's id is made of, beside its arrays. Defaults don't count, so new settings keep it."""
    settings = blueprint.model_dump(mode="json", exclude_defaults=True)
    return settings | {"stages": [stage.stage for _, stage in stages(blueprint.recipe)]}


def checksum(settings: Any, arrays: Mapping[str, NDArray[Any]]) -> str:
    """The SHA-256 of JSON values and named arrays."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
