"""Reads recipes from presets, files and mappings."""

import json
import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from nervelane.pipelines.common.atomic import FilePath
from nervelane.pipelines.common.errors import RecipeError
from nervelane.pipelines.common.limits import MOST_YAML_VALUES
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.settings import did_you_mean, listed, validating
from nervelane.pipelines.common.text import decode
from nervelane.pipelines.recipes.recipe import Recipe

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}

_MOST_BYTES = 1 << 20
_LETTERS_PER_VALUE = 100


def load_recipe(source: FilePath | Mapping[str, Any]) -> Recipe:
    """A recipe from a preset's name, a YAML or JSON file, or a mapping."""
    if isinstance(source, Mapping):
        return _validate(source, "The recipe")
    name = os.fspath(source)
    path = PRESETS.get(name, Path(name))
    if not path.is_file():
        raise RecipeError(
            f'"{name}" is neither a preset nor a file{did_you_mean(name, PRESETS)}. '
            f"The presets are {listed(PRESETS)}."
        )
    return _validate(read_mapping(path), f"The recipe {path.name}")


def with_joints(
    recipe: Recipe | str, joints: Mapping[str, Sequence[str] | str] | None, combinations: Sequence[str] | None
) -> Recipe:
    """The recipe, with these in place of its own if they are given."""
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    given: dict[str, Any] = {} if combinations is None else {"combinations": as_list(combinations)}
    if joints is not None:
        is_mapping = isinstance(joints, Mapping)
        given["joints"] = {name: as_list(own) for name, own in joints.items()} if is_mapping else joints
    return load_recipe(dict(recipe, **given)) if given else recipe


def read_mapping(path: Path) -> Any:
    """A YAML or JSON file's content, with repeated keys refused."""
    if path.stat().st_size > _MOST_BYTES:
        raise RecipeError(f"{path.name} is too large to be a recipe. The recipe comes before the recordings.")
    try:
        text = decode(path.read_bytes())
        if path.suffix.lower() == ".json":
            return json.loads(text, object_pairs_hook=_without_repeats)
        return yaml.load(text, _Loader)
    except _TooManyError:
        raise RecipeError(
            f"{path.name} is over the limit of {MOST_YAML_VALUES:,} values, with each alias counted as all "
            "that it stands for. Use fewer aliases inside aliases."
        ) from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise RecipeError(f"{path.name} is not valid YAML or JSON: {' '.join(str(error).split())}") from None


def _validate(content: object, what: str) -> Recipe:
    if not isinstance(content, Mapping):
        raise RecipeError(f"{what} must be a mapping with keys such as window_ms, features and classifiers.")
    with validating(RecipeError, f"{what} is not valid."):
        return Recipe.model_validate(content)


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """Both parsers would let the last of two equal keys win in silence."""
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f'the key "{key}" is given twice')
        mapping[key] = value
    return mapping


class _TooManyError(Exception):
    """A few aliases of aliases can stand for billions of values."""


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        waiting, count = [node], 0
        while waiting:
            if isinstance(each := waiting.pop(), yaml.ScalarNode):
                count += len(each.value) // _LETTERS_PER_VALUE
            else:
                is_mapping = isinstance(each, yaml.MappingNode)
                inner = [part for pair in each.value for part in pair] if is_mapping else each.value
                waiting += inner
                count += len(inner)
            if count > MOST_YAML_VALUES:
                raise _TooManyError
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        _without_repeats([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return super().construct_mapping(node, deep)
