"""A recipe's features as a table, together with all that was learned to make them."""

import csv
import dataclasses
import io
import os
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from nervelane.kernels.trees import Trees
from nervelane.pipelines.adaptation.memory import MEMORY_KEY
from nervelane.pipelines.analysis.findings import defused
from nervelane.pipelines.atomic import write_atomically
from nervelane.pipelines.errors import ModelError, TrainingError
from nervelane.pipelines.models import sniffing
from nervelane.pipelines.models.file import from_bytes, load_model, to_bytes
from nervelane.pipelines.models.model import Blueprint, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import PRESETS, load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.settings import explain, listed
from nervelane.pipelines.stages.base import Learned
from nervelane.pipelines.stages.imported import Imported
from nervelane.pipelines.stages.trees import to_learned
from nervelane.pipelines.training.material import gather, gather_for
from nervelane.pipelines.training.train import Fitter, Progress

FORMAT_VERSION = 1

_PER_WINDOW = ("labels", "repetitions", "trials", "runs")
_REMEDY = "Make one with `nervelane export-features`."


@dataclass(frozen=True, eq=False, kw_only=True)
class Features:
    """Get one from `export_features`. All is public but `front`. The arrays have a row for each window."""

    features: NDArray[np.float32]
    """(windows, features)"""
    labels: NDArray[np.int64]
    """Indices into `class_names`."""
    repetitions: NDArray[np.int64]
    trials: NDArray[np.int64]
    runs: NDArray[np.int64]
    """Indices into the recordings."""
    front: Model
    """The stages that made the rows, before a classifier that finds all classes equally likely."""

    @property
    def class_names(self) -> list[str]:
        """In the order of the labels' numbers."""
        return list(self.front.classes)

    @property
    def feature_names(self) -> list[str]:
        """Without the characters that XGBoost and LightGBM refuse."""
        names = recipes.feature_names(self.front.recipe, self.front.layout)
        return [re.sub(r'[\[\]{}<>,:"]', "_", name) for name in names]

    def describe(self) -> dict[str, Any]:
        """What `export-features --json` prints."""
        return {
            "windows": len(self.labels),
            "class_names": self.class_names,
            "feature_names": self.feature_names,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the `.npz` file that `import_model` takes."""
        arrays = {
            name: getattr(self, name) for name in ("features", *_PER_WINDOW, "class_names", "feature_names")
        }
        content = io.BytesIO()
        front = np.frombuffer(to_bytes(self.front), np.uint8)
        np.savez(content, **arrays, front=front, format_version=FORMAT_VERSION)
        _write(path, content.getvalue())

    def save_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table alone, with the label's number first, for tools that can't read `.npz`."""
        content = io.StringIO()
        csv.writer(content, lineterminator="\n").writerow(
            ["label", "repetition", "trial", "run", *map(defused, self.feature_names)]
        )
        table = np.column_stack([*(getattr(self, name) for name in _PER_WINDOW), self.features])
        np.savetxt(content, table, "%.17g", ",")  # Fewer digits would be another number in float64.
        _write(path, content.getvalue().encode())


def export_features(
    source: Recipe | Model | Features | str | os.PathLike[str],
    recordings: Sequence[Recording],
    *,
    classes: Sequence[str] | None = None,
    rest: str | None = None,
    settle_s: float = 0.0,
    seed: int = 0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Features:
    """The features of each labelled window, as the live kernels compute them.

    A recipe's stages are fitted to the recordings. Those of a model or of earlier features stay as they are.
    `source` may be a preset's name, or the path of any of the three.
    """
    source = _opened(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(source, Recipe):
        options: dict[str, Any] = {"classes": classes, "rest": rest, "settle_s": settle_s, "seed": seed}
        material = gather(source, recordings, **options, backend=backend)
        fitter = Fitter(material, progress=progress)
        fitter.guards()
    else:
        model = source.front if isinstance(source, Features) else source
        if not model.classes:
            raise TrainingError("Features are exported with their classes, and a regression has none.")
        if classes or rest or seed:
            raise TrainingError(
                "--classes, --rest and --seed are for a recipe. Here they are already settled."
            )
        material = gather_for(model.blueprint, "The model", recordings, settle_s, seed, backend)
        if not len(material.labels):
            raise TrainingError(
                f"There is no window of {listed(model.classes)}. Check the labels, and --settle."
            )
        fitter = Fitter(material, learned=model.learned, progress=progress)
    rows, count, none = fitter.features(), len(material.blueprint.classes), np.zeros((0, 2), np.int32)
    leaf = np.full((1, count), 1 / count, np.float32)
    undecided = Trees(np.array([~0], np.int32), none[:, 0], np.zeros(0, np.float32), none, leaf)
    front = with_trees(material.blueprint, fitter.learned, Imported(), undecided, material.blueprint.classes)
    return Features(features=rows, front=front, **{name: getattr(material, name) for name in _PER_WINDOW})


def with_trees(
    blueprint: Blueprint,
    learned: Mapping[str, Learned],
    stage: Imported,
    trees: Trees,
    classes: Sequence[str],
) -> Model:
    """A model with these trees in place of its classifiers."""
    old = {*dict(recipes.members(blueprint.recipe)), MEMORY_KEY}
    recipe = blueprint.recipe.model_copy(update={"classifiers": (stage,), "smote": None})
    rest = blueprint.rest if blueprint.rest in classes else None
    if recipe.speed:
        order = [blueprint.classes.index(name) for name in classes]
        efforts = {name: array[order] for name, array in learned[recipes.SPEED_KEY].items()}
        learned = {**learned, recipes.SPEED_KEY: efforts}
    try:
        blueprint = Blueprint(recipe=recipe, input=blueprint.input, classes=tuple(classes), rest=rest)
    except ValidationError as error:
        raise ModelError(f"The trees don't fit the recipe: {explain(error.errors())}") from None
    ((key, _),) = recipes.members(recipe)
    return Model(blueprint, {**{k: v for k, v in learned.items() if k not in old}, key: to_learned(trees)})


def load_features(source: bytes | str | os.PathLike[str]) -> Features:
    """From a path, or a file's bytes."""
    what = "The features file" if isinstance(source, bytes) else Path(source).name
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if sniffing.kind_of(file.read(256)) != "zip":
                raise ValueError("it is no .npz file")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
                if (version := stored["format_version"].item()) != FORMAT_VERSION:
                    raise ModelError(f"It has format version {version!r}. Upgrade Nervelane.")
                arrays = {name: stored[name] for name in ("features", *_PER_WINDOW)}
                found = Features(front=from_bytes(stored["front"].tobytes()), **arrays)
        labels = found.labels
        if labels.dtype != np.int64 or found.features.shape != (*labels.shape, found.front.width):
            raise ValueError("its arrays don't fit each other")
        if labels.ndim != 1 or labels.min() < 0 or labels.max() >= len(found.class_names):
            raise ValueError("a label is not a class")
        return dataclasses.replace(found, features=found.features.astype(np.float32, copy=False))
    except OSError as error:
        raise ModelError(f"Can't read {what}: {error.strerror or error}.") from None
    except ModelError as error:
        raise ModelError(f"{what}: {error}") from None
    except (
        ValueError,
        KeyError,
        AttributeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ModelError(f"{what} is not a file of exported features ({error}). {_REMEDY}") from None


def _opened(source: str | os.PathLike[str]) -> Recipe | Model | Features:
    if source in PRESETS or not (Path(source).is_file() and os.access(source, os.R_OK)):
        return load_recipe(source)
    with Path(source).open("rb") as file:
        kind = sniffing.kind_of(file.read(256))
    return load_features(source) if kind == "zip" else load_model(source) if kind else load_recipe(source)


def _write(path: str | os.PathLike[str], content: bytes) -> None:
    try:
        write_atomically(Path(path), content)
    except OSError as error:
        raise ModelError(f"Can't write the features to {os.fspath(path)}: {error.strerror}.") from None
