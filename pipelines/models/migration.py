"""Brings a model of format 1 to the present format. Only one whose rest gate was a cascade needs it."""

from collections.abc import Mapping
from typing import Any

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.models.memory import MEMORY_KEY
from nervelane.pipelines.models.model import Blueprint, Model, checksum, identity
from nervelane.pipelines.recipes.recipe import GATE_KEY

_DEFAULTS = {"stage": "cascade", "history_ms": 400.0, "rounds": [4, 12, 32], "recall": 0.6}


def without_cascade(stored: Any, blueprint: Blueprint, learned: Mapping[str, Learned]) -> Model:
    """The model learns today's gate from its snippets, if it has any. It keeps its id, which others name."""
    settings, cascade = identity(blueprint), stored["recipe"].get("rest_gate")
    if isinstance(cascade, dict):
        settings["recipe"]["rest_gate"] = {k: v for k, v in cascade.items() if v != _DEFAULTS.get(k)}
        settings["stages"] = ["cascade" if name == "likeness" else name for name in settings["stages"]]
    if not learned.get(MEMORY_KEY):
        recipe = blueprint.recipe.model_copy(update={"rest_gate": None})
        blueprint = blueprint.model_copy(update={"recipe": recipe})
    model = Model(blueprint, {key: arrays for key, arrays in learned.items() if key != GATE_KEY})
    dropped = {f"{GATE_KEY}.{name}": array for name, array in learned[GATE_KEY].items()}
    model.id = checksum(settings, model.arrays | dropped)[:16]
    return model
