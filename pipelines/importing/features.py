"""A recipe's features as a table, together with all that was learned to make them."""

import csv
import dataclasses
import io
import os
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.trees import Trees
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import ModelError, RecordingError, TrainingError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.common.settings import listed, validating
from nervelane.pipelines.models import sniffing
from nervelane.pipelines.models.file import from_bytes, load_model, to_bytes
from nervelane.pipelines.models.memory import EXAMPLES_KEY, MEMORY_KEY, USE_KEY
from nervelane.pipelines.models.model import Blueprint, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import PRESETS, load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.expansion import read_npz
from nervelane.pipelines.recordings.recording import Recording, check_several
from nervelane.pipelines.reports.tables import defused
from nervelane.pipelines.stages.imported import Imported, ImportedRegressor
from nervelane.pipelines.stages.trees import to_learned
from nervelane.pipelines.training.background import spans_of
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import gather, gather_for, refuse_controls

FORMAT_VERSION = 1

_ORIGINS = ("repetitions", "trials", "runs")
_MALFORMED = (ValueError, KeyError, AttributeError, EOFError, MemoryError, RuntimeError)
_BADLY_PACKED = (zipfile.BadZipFile, zlib.error)
_REMEDY = "Make one with `nervelane export-features`."


@dataclass(frozen=True, eq=False, kw_only=True)
class Features:
    """Get one from `export_features`. All is public but `front`. The arrays have a row for each window."""

    features: NDArray[np.float32]
    """(windows, features)"""
    labels: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """Indices into `class_names`. Empty for a regression."""
    targets: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 0)))
    """(windows, `target_names`), for a regression."""
    repetitions: NDArray[np.int64]
    trials: NDArray[np.int64]
    runs: NDArray[np.int64]
    """Indices into the recordings."""
    front: Model
    """The stages that made the rows, before a tree that always gives the same answer."""

    @property
    def class_names(self) -> list[str]:
        """In the order of the labels' numbers."""
        return list(self.front.classes)

    @property
    def target_names(self) -> list[str]:
        """In the order of the columns of `targets`."""
        return [control.name for control in self.front.blueprint.controls]

    @property
    def feature_names(self) -> list[str]:
        """Without the characters that XGBoost and LightGBM refuse."""
        names = recipes.feature_names(self.front.recipe, self.front.layout)
        return [re.sub(r'[\[\]{}<>,:"]', "_", name) for name in names]

    def describe(self) -> dict[str, Any]:
        """What `export-features --json` prints."""
        return {
            "windows": len(self.features),
            "class_names": self.class_names,
            "target_names": self.target_names,
            "feature_names": self.feature_names,
        }

    def save(self, path: FilePath) -> None:
        """Write the `.npz` file that `import_model` takes."""
        answers = ("labels", "class_names") if self.class_names else ("targets", "target_names")
        arrays = {name: getattr(self, name) for name in ("features", *answers, *_ORIGINS, "feature_names")}
        content = io.BytesIO()
        front = np.frombuffer(to_bytes(self.front), np.uint8)
        np.savez(content, **arrays, front=front, format_version=FORMAT_VERSION)
        save(content.getvalue(), path, ModelError)

    def save_csv(self, path: FilePath) -> None:
        """Write the table alone, with the label's number or the targets first, for tools without `.npz`."""
        content = io.StringIO()
        headings = [*(self.target_names or ["label"]), "repetition", "trial", "run", *self.feature_names]
        csv.writer(content, lineterminator="\n").writerow(map(defused, headings))
        answers = self.labels if self.class_names else self.targets
        table = np.column_stack([answers, *(getattr(self, name) for name in _ORIGINS), self.features])
        np.savetxt(content, table, "%.17g", ",")  # Fewer digits would be another number in float64.
        save(content.getvalue().encode(), path, ModelError)


def export_features(
    source: Recipe | Model | Features | FilePath,
    recordings: Sequence[Recording],
    *,
    classes: Sequence[str] | None = None,
    rest: str | None = None,
    settle_s: float = 0.0,
    seed: int = 0,
    backend: str = "auto",
    progress: Progress | None = None,
    background: Sequence[Recording] = (),
) -> Features:
    """The features of each window that has a label or all its targets, as the live kernels compute them.

    A recipe's stages are fitted to the recordings. Those of a model or of earlier features stay as they are.
    `source` may be a preset's name, or the path of any of the three.
    """
    check_several(recordings)
    source = _opened(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(source, Recipe):
        options: dict[str, Any] = {"classes": classes, "rest": rest, "settle_s": settle_s, "seed": seed}
        data = gather(source, recordings, **options, backend=backend)
        spans = spans_of(recordings if data.blueprint.recipe.rest_gate else (), background)
        fitter = Fitter(data, background=spans, progress=progress)
        fitter.guards()
    else:
        model = source.front if isinstance(source, Features) else source.with_own_gate()
        if classes or rest or seed or background:
            raise TrainingError(
                "--classes, --rest, --seed and --background are for a recipe. Here they are already settled."
            )
        refuse_controls(model.recipe)
        data = gather_for(model.blueprint, "The model", recordings, settle_s, seed, backend, model.used)
        if model.classes and not len(data.labels):
            raise TrainingError(
                f"There is no window of {listed(model.classes)}. Check the labels, and --settle."
            )
        fitter = Fitter(data, learned=model.learned, progress=progress)
    arrays = {"features": fitter.features(), **{name: getattr(data, name) for name in _ORIGINS}}
    front = _undecided(data.blueprint, fitter.learned)
    if data.values is None:
        return Features(**arrays, labels=data.labels, front=front)
    if not (known := np.isfinite(data.values).all(axis=1)).any():
        raise TrainingError("No window has all its targets. Check the targets, and --settle.")
    arrays = {name: array[known] for name, array in arrays.items()}
    return Features(**arrays, targets=data.values[known], front=front)


def _undecided(blueprint: Blueprint, learned: Mapping[str, Learned]) -> Model:
    """A model that finds all classes equally likely, or all controls 0."""
    classes, none = blueprint.classes, np.zeros((0, 2), np.int32)
    leaf = np.array([[1 / len(classes) for _ in classes] or [0] * len(blueprint.controls)], np.float32)
    tree = Trees(np.array([~0], np.int32), none[:, 0], np.zeros(0, np.float32), none, leaf)
    return with_trees(blueprint, learned, Imported() if classes else ImportedRegressor(), tree, classes)


def with_trees(
    blueprint: Blueprint,
    learned: Mapping[str, Learned],
    stage: Imported | ImportedRegressor,
    trees: Trees,
    classes: Sequence[str],
) -> Model:
    """A model with these trees in place of its classifiers or regressors."""
    old = {*dict(recipes.members(blueprint.recipe)), MEMORY_KEY, USE_KEY, EXAMPLES_KEY, PROVENANCE_KEY}
    controls, arrays = blueprint.controls, dict(to_learned(trees))
    if controls:
        arrays["ranges"] = np.array([control.range for control in controls], np.float64)
    place = "regressors" if controls else "classifiers"
    recipe = blueprint.recipe.model_copy(update={place: (stage,), "smote": None})
    rest = blueprint.rest if blueprint.rest in classes else None
    order = [blueprint.classes.index(name) for name in classes]
    if recipe.rest_gate and classes:
        learned = {**learned, recipes.GATE_KEY: recipe.rest_gate.reordered(learned[recipes.GATE_KEY], order)}
    if recipe.speed:
        efforts = {name: array[order] for name, array in learned[recipes.SPEED_KEY].items()}
        learned = {**learned, recipes.SPEED_KEY: efforts}
    with validating(ModelError, "The trees don't fit the recipe."):
        blueprint = Blueprint(
            recipe=recipe, input=blueprint.input, classes=tuple(classes), rest=rest, controls=controls
        )
    ((key, _),) = recipes.members(recipe)
    return Model(blueprint, {**{k: v for k, v in learned.items() if k not in old}, key: arrays})


def load_features(source: bytes | FilePath) -> Features:
    """From a path, or a file's bytes."""
    what = "The features file" if isinstance(source, bytes) else Path(source).name
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if sniffing.kind_of(file.read(256)) != "zip":
                raise ValueError("it is no .npz file")
            stored = read_npz("it", file)
        if (version := stored["format_version"].item()) != FORMAT_VERSION:
            raise ModelError(f"It has format version {version!r}. Upgrade Nervelane.")
        front = from_bytes(stored["front"].tobytes())
        names = ("features", "labels" if front.classes else "targets", *_ORIGINS)
        found = Features(front=front, **{name: stored[name] for name in names})
        _check_arrays(found)
        return dataclasses.replace(found, features=found.features.astype(np.float32, copy=False))
    except OSError as error:
        raise ModelError(f"Can't read {what}: {error.strerror or error}.") from None
    except (ModelError, RecordingError) as error:
        raise ModelError(f"{what}: {error}") from None
    except _MALFORMED + _BADLY_PACKED as error:
        raise ModelError(f"{what} is not a file of exported features ({error}). {_REMEDY}") from None


def _check_arrays(table: Features) -> None:
    windows, labels, targets = table.features.shape[:1], table.labels, table.targets
    if table.class_names:
        fit = labels.dtype == np.int64 and labels.shape == windows
    else:
        fit = targets.dtype == np.float64 and targets.shape == (*windows, len(table.target_names))
    if not fit or table.features.shape != (*windows, table.front.width) or not table.features.size:
        raise ValueError("its arrays don't fit each other")
    if np.any((labels < 0) | (labels >= len(table.class_names))) or not np.isfinite(targets).all():
        raise ValueError("a label is not a class, or a target not a number")


def _opened(source: FilePath) -> Recipe | Model | Features:
    if source in PRESETS or not (Path(source).is_file() and os.access(source, os.R_OK)):
        return load_recipe(source)
    with Path(source).open("rb") as file:
        kind = sniffing.kind_of(file.read(256))
    return load_features(source) if kind == "zip" else load_model(source) if kind else load_recipe(source)
