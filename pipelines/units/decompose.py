"""Splits a recording of high-density EMG into the firings of motor units."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import RecipeError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, check_one
from nervelane.pipelines.training.train import train
from nervelane.pipelines.units import files, report
from nervelane.pipelines.units.trace import Trace, trace_of

PRESET = "motor-units"
_FORCE = re.compile(r"force|torque|mvc|acquired data", re.IGNORECASE)


@dataclass(frozen=True)
class Decomposition:
    """A recording's motor units. Public: `model`, `firings`, `describe`, `save_firings` and `save_report`."""

    model: Model
    """It finds the same units in other signal from the same grid, live or in a file."""
    recording: Recording
    backend: str

    @functools.cached_property
    def trace(self) -> Trace:
        """The model's own run over the recording."""
        return trace_of(self.model, self.recording, self.backend)

    @property
    def firings(self) -> dict[str, list[int]]:
        """For each unit, the samples at which it fired."""
        return {name: samples.tolist() for name, samples in self.trace.firings.items()}

    def describe(self) -> dict[str, Any]:
        """What `decompose --json` prints."""
        about = self.model.describe()
        return {
            "model_id": self.model.id,
            "units": self.trace.units(),
            "grids": self.trace.fit["grids"],
            "unused_channels": about["unused_channels"],
            "warnings": about["warnings"],
        }

    def save_firings(self, path: FilePath) -> None:
        """Write a .csv table, or a .json file for openhdemg."""
        save(files.writer_for(path)(self.trace), path)

    def save_report(self, path: FilePath) -> None:
        """Write an HTML page."""
        save(report.render(self.trace), path)


def decompose(
    recording: Recording,
    *,
    recipe: Recipe | str = PRESET,
    grids: Sequence[int] | None = None,
    starts: int | None = None,
    rounds: int | None = None,
    least_silhouette: float | None = None,
    seed: int = 0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Decomposition:
    """Find the motor units. `grids`, `starts`, `rounds` and `least_silhouette` replace the recipe's."""
    check_one(recording)
    given = {"grids": grids, "starts": starts, "rounds": rounds, "least_silhouette": least_silhouette}
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    if not recipes.gives_rates(recipe):
        raise RecipeError(f"The recipe must have the regressor firing_rates, as the preset {PRESET} has.")
    stage = recipe.features[0].model_dump() | {
        name: value for name, value in given.items() if value is not None
    }
    recipe = load_recipe(dict(recipe, features=[stage]))
    return Decomposition(
        train(recipe, [recording], seed=seed, backend=backend, progress=progress), recording, backend
    )


def with_force(read: Callable[..., Recording]) -> Recording:
    """What `read()` gives. Unless that has targets, a column that is named like a force becomes one."""
    recording = read()
    force = next(filter(_FORCE.search, recording.other_columns), None)
    return recording if recording.targets or force is None else read(targets=(force,))
