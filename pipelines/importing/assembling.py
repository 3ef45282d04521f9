"""Puts an imported member into a model: behind exported stages, or beside the members that a model has."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from nervelane.kernels.ops.trees import Trees
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.controls import Control
from nervelane.pipelines.common.errors import MismatchError, ModelError
from nervelane.pipelines.common.settings import validating
from nervelane.pipelines.models.memory import EXAMPLES_KEY, MEMORY_KEY, Snippets
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.networks import window_path
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.stages.base import ChannelStage, Member
from nervelane.pipelines.stages.imported import Imported, ImportedRegressor
from nervelane.pipelines.stages.onnx import Onnx, Window
from nervelane.pipelines.stages.trees import to_learned


class Part(NamedTuple):
    """An imported member."""

    member: Member
    arrays: Learned
    classes: Sequence[str]
    """Of its outputs. A regression has none."""
    network: tuple[Onnx, Learned] | None = None
    examples: Learned = MappingProxyType({})
    """What a regression needs to be recalibrated."""


def of_trees(stage: Member, trees: Trees, classes: Sequence[str], controls: Sequence[Control]) -> Part:
    """`controls` are a regression's."""
    ranges = {} if classes else {"ranges": np.array([control.range for control in controls], np.float64)}
    return Part(stage, {**to_learned(trees), **ranges}, classes)


def in_shares(last: Learned, controls: Sequence[Control]) -> Learned:
    """A last layer that gives the controls in their own units, as one that gives shares of their ranges."""
    low, high = np.array([control.range for control in controls], np.float64).T
    weights, bias = last["weights"] / (high - low)[:, None], (last["bias"] - low) / (high - low)
    return {**last, "weights": weights, "bias": bias}


def undecided(blueprint: Blueprint, learned: Mapping[str, Learned]) -> Model:
    """A model that finds all classes equally likely, or all controls 0."""
    classes, none = blueprint.classes, np.zeros((0, 2), np.int32)
    leaf = np.array([[1 / len(classes) for _ in classes] or [0] * len(blueprint.controls)], np.float32)
    tree = Trees(np.array([~0], np.int32), none[:, 0], np.zeros(0, np.float32), none, leaf)
    part = of_trees(Imported() if classes else ImportedRegressor(), tree, classes, blueprint.controls)
    return alone(blueprint, learned, part, remembers=True)


def alone(blueprint: Blueprint, learned: Mapping[str, Learned], part: Part, *, remembers: bool) -> Model:
    """A model with this part in place of its classifiers or regressors."""
    recipe, classes = blueprint.recipe, part.classes
    keys = [*(key for key, stage in recipes.stages(recipe) if isinstance(stage, ChannelStage)), QUALITY_KEY]
    kept = {key: learned.get(key, {}) for key in (*keys, *[MEMORY_KEY] * remembers)}
    if classes and tuple(classes) != blueprint.classes:
        kept = _reordered(recipe, kept, [blueprint.classes.index(name) for name in classes])
    examples = part.examples
    if part.network and part.network[0].reads_windows:
        recipe, kept = _without_features(recipe, kept)
        if examples and recipe is not blueprint.recipe:
            examples = {**examples, "features": examples["features"][:, -part.network[0].width :]}
    rest = blueprint.rest if blueprint.rest in classes else None
    emptied = recipe.model_copy(update={"classifiers": (), "regressors": (), "networks": (), "smote": None})
    blueprint = blueprint.model_copy(update={"recipe": emptied, "classes": tuple(classes), "rest": rest})
    return _joined(blueprint, kept | {EXAMPLES_KEY: examples}, part)


def beside(model: Model, front: Model, part: Part) -> Model:
    """`model` with one more member, which was trained on what `front` gives."""
    model = model.with_own_gate()
    if not _hears_alike(model, front):
        raise MismatchError(
            "The features are not those of the model that the new member is to vote beside. "
            "Give that model to export-features in the recipe's place, and train on that file."
        )
    if (tuple(part.classes), front.blueprint.controls) != (model.classes, model.blueprint.controls):
        raise MismatchError(
            f"To vote beside the model, a member needs its outputs in their order: {model.purpose}."
        )
    own = {name: getattr(front.recipe, name) for name in ("features", "rest_gate")}
    blueprint = model.blueprint.model_copy(update={"recipe": model.recipe.model_copy(update=own)})
    learned = dict(model.learned)
    if marks := learned[PROVENANCE_KEY]:  # What the new member learned from isn't known.
        learned[PROVENANCE_KEY] = {**marks, "complete": np.zeros(1, bool)}
    if part.network:  # The model's own rows lack the network's columns, and the export's those of any other.
        learned[EXAMPLES_KEY] = {} if model.recipe.networks else part.examples
    return _joined(blueprint, learned, part)


def _joined(blueprint: Blueprint, learned: Mapping[str, Learned], part: Part) -> Model:
    recipe, member, place = blueprint.recipe, part.member, "classifiers" if part.classes else "regressors"
    changes: dict[str, Any] = {}
    added = {f"{place}.{len(getattr(recipe, place))}": part.arrays}
    if part.network:
        member = member.model_copy(update={"network": len(recipe.networks)})
        changes["networks"] = (*recipe.networks, part.network[0])
        added[f"networks.{len(recipe.networks)}"] = part.network[1]
    changes[place] = (*getattr(recipe, place), member)
    with validating(ModelError, "The imported model doesn't fit the recipe."):
        blueprint = Blueprint(**dict(blueprint) | {"recipe": Recipe(**dict(recipe) | changes)})
    return Model(blueprint, {**learned, **added})


def _hears_alike(model: Model, front: Model) -> bool:
    def stages(each: Model) -> list[tuple[str, ChannelStage]]:
        found = [
            *recipes.trunk(each.recipe),
            *(s for p in recipes.paths(each.recipe) for s in (*p.signal, *p.features)),
        ]
        return [(key, stage) for key, stage in found if not isinstance(stage, Window)]

    sides = [(each.input, each.layout, each.recipe.branches, stages(each)) for each in (model, front)]
    return (
        sides[0] == sides[1]
        and front.recipe.features[: len(model.recipe.features)] == model.recipe.features
        and all(
            np.array_equal(array, front.learned[key].get(name, ()))
            for key, _ in stages(model)
            for name, array in model.learned[key].items()
        )
    )


def _reordered(recipe: Recipe, learned: dict[str, Learned], order: list[int]) -> dict[str, Learned]:
    """With only these classes, in this order."""
    changed = dict(learned)
    if recipe.joints or recipe.forces:
        raise MismatchError(
            "With joints or forces, the outputs must be all exported classes, in their order."
        )
    if recipe.rest_gate:
        changed[recipes.GATE_KEY] = recipe.rest_gate.reordered(learned[recipes.GATE_KEY], order)
    if recipe.speed:
        changed[recipes.SPEED_KEY] = {
            name: array[order] for name, array in learned[recipes.SPEED_KEY].items()
        }
    if memory := learned.get(MEMORY_KEY):
        places = np.full(len(memory["levels"]), -1, np.int32)
        places[order] = range(len(order))
        labels = places[memory["labels"]]
        snippets = {name: array[labels >= 0] for name, array in Snippets.of(memory).arrays.items()}
        changed[MEMORY_KEY] = {
            **memory,
            **snippets,
            "labels": labels[labels >= 0],
            "levels": memory["levels"][order],
        }
    return changed


def _without_features(recipe: Recipe, learned: dict[str, Learned]) -> tuple[Recipe, dict[str, Learned]]:
    """Only the way to the stage `window`, unless the signal would then start otherwise than in the export."""
    path = window_path(recipe)
    assert path is not None
    branch = path.branch.model_copy(update={"features": (Window(),)})
    is_own = not path.features[0][0].startswith("branches.")
    bare = recipe.model_copy(
        update={"features": branch.features * is_own, "branches": (branch,) * (not is_own)}
    )
    if recipes.blocks_offset(bare) != recipes.blocks_offset(recipe):
        return recipe, learned
    kept = {key: arrays for key, arrays in learned.items() if not key.startswith(("features.", "branches."))}
    (new,) = recipes.paths(bare)
    return bare, kept | {
        key: learned[old] for (key, _), (old, _) in zip(new.signal, path.signal, strict=True)
    }
