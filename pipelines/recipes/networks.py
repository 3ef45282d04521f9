"""Where a recipe's networks get their input, and which columns each member sees.

In training, a row has the features and then what each network gives. A network's last layer sees only that
network's columns, and any other member only the features.
"""

from collections.abc import Sequence

from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.recipe import Path, Recipe
from nervelane.pipelines.stages.base import Member
from nervelane.pipelines.stages.onnx import LastLayer, Window


def window_path(recipe: Recipe) -> Path | None:
    """The one that has the stage `window`."""
    paths = recipes.paths(recipe)
    return next(
        (path for path in paths if any(isinstance(stage, Window) for _, stage in path.features)), None
    )


def with_window(recipe: Recipe, channels: Sequence[str]) -> Recipe:
    """If it has no stage `window`, one is put after the recipe's own signal stages. No key changes."""
    if window_path(recipe):
        return recipe
    marked = recipe.model_copy(update={"features": (*recipe.features, Window())})
    is_mistaken_for_emg = recipes.lacks_gate(marked, channels) and not recipes.lacks_gate(recipe, channels)
    return marked.model_copy(update={"rest_gate": False}) if is_mistaken_for_emg else marked


def added_width(recipe: Recipe) -> int:
    """How many columns the networks add to a row."""
    return sum(network.width for network in recipe.networks)


def columns_of(recipe: Recipe, member: Member, row_width: int) -> slice:
    """Of a row that has the networks' columns."""
    width = row_width - added_width(recipe)
    if not isinstance(member, LastLayer):
        return slice(0, width)
    start = width + sum(network.width for network in recipe.networks[: member.network])
    return slice(start, start + recipe.networks[member.network].width)


def frozen_keys(recipe: Recipe) -> list[str]:
    """The networks and the stages that make their input. Fitted again, those would give another one."""
    reads_features = not all(network.reads_windows for network in recipe.networks)
    own = window_path(recipe) if any(network.reads_windows for network in recipe.networks) else None
    stages = [each for path in recipes.paths(recipe) for each in (*path.signal, *path.features)]
    before = stages if reads_features else own.signal if own else []
    return [key for key, _ in (*before, *recipes.networks(recipe))]
