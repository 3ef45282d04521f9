"""A recipe's features as a table, together with all that was learned to make them."""

import csv
import dataclasses
import io
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import ModelError, RecordingError, TrainingError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.importing import windows as exported
from nervelane.pipelines.importing.assembling import undecided
from nervelane.pipelines.importing.windows import AnyWindows, Windows
from nervelane.pipelines.models import sniffing
from nervelane.pipelines.models.file import from_bytes, load_model, to_bytes
from nervelane.pipelines.models.memory import MEMORY_KEY
from nervelane.pipelines.models.model import Blueprint, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import PRESETS, load_recipe
from nervelane.pipelines.recipes.networks import window_path, with_window
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.expansion import read_npz
from nervelane.pipelines.recordings.recording import Recording, check_several
from nervelane.pipelines.reports.tables import defused
from nervelane.pipelines.training.background import spans_of
from nervelane.pipelines.training.remembering import remember
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import (
    TrainingSet,
    gather,
    gather_for,
    refuse_controls,
    refuse_unlabelled,
)

FORMAT_VERSION = 1

_ORIGINS = ("repetitions", "trials", "runs")
_TIMES = ("samples", "stretches")
_MALFORMED = (ValueError, KeyError, AttributeError, EOFError, MemoryError, RuntimeError, struct.error)
_BADLY_PACKED = (zipfile.BadZipFile, zlib.error)
_REMEDY = "Make one with `nervelane export-features`."


@dataclass(frozen=True, eq=False, kw_only=True)
class Features:
    """Get one from `export_features` or `load_features`. All is public but `front`.

    Each array has a row for each window.
    """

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
    samples: NDArray[np.int64]
    """Each window's last, in its recording."""
    stretches: NDArray[np.int64]
    """Numbers the runs of windows that follow each other hop by hop, over which a state may be carried."""
    windows: AnyWindows | None = None
    """(windows, channels, samples) of float32, if they were exported. Index it for those that you need."""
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
            "window_shape": None if self.windows is None else list(self.windows.shape[1:]),
            "class_names": self.class_names,
            "target_names": self.target_names,
            "feature_names": self.feature_names,
        }

    def save(self, path: FilePath) -> None:
        """Write the `.npz` file that `import_model` takes."""
        answers = ("labels", "class_names") if self.class_names else ("targets", "target_names")
        arrays = {
            name: getattr(self, name) for name in ("features", *answers, *_ORIGINS, *_TIMES, "feature_names")
        }
        arrays |= {"front": np.frombuffer(to_bytes(self.front), np.uint8), "format_version": FORMAT_VERSION}

        def write(file: BinaryIO) -> None:
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
                if self.windows is not None:
                    exported.write(archive, self.windows)

        save(write, path, ModelError)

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
    windows: bool = False,
) -> Features:
    """The features of each window that has a label or all its targets, as the live kernels compute them.

    A recipe's stages are fitted to the recordings. Those of a model or of earlier features stay as they are.
    `source` may be a preset's name, or the path of any of the three. With `windows`, or if the recipe has
    the stage `window`, the filtered windows are exported too.
    """
    check_several(recordings)
    source = _opened(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(source, Recipe):
        options: dict[str, Any] = {"classes": classes, "rest": rest, "settle_s": settle_s, "seed": seed}
        data = gather(source, recordings, **options, backend=backend)
        data = dataclasses.replace(data, blueprint=_marked(data.blueprint, windows))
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
        refuse_unlabelled(model.recipe)
        data = gather_for(
            _marked(model.blueprint, windows), "The model", recordings, settle_s, seed, backend, model.used
        )
        if model.classes and not len(data.labels):
            raise TrainingError(
                f"There is no window of {listed(model.classes)}. Check the labels, and --settle."
            )
        fitter = Fitter(data, learned=model.learned, progress=progress)
    return _table(data, fitter)


def _marked(blueprint: Blueprint, windows: bool) -> Blueprint:
    recipe = blueprint.recipe.model_copy(update={"networks": ()})
    recipe = with_window(recipe, blueprint.input.channels) if windows else recipe
    return blueprint.model_copy(update={"recipe": recipe})


def _table(data: TrainingSet, fitter: Fitter) -> Features:
    recipe, kept = data.blueprint.recipe, np.ones(len(data.labels), bool)
    arrays = {"features": fitter.features(), **{name: getattr(data, name) for name in (*_ORIGINS, "samples")}}
    arrays |= {"labels": data.labels} if data.values is None else {"targets": data.values}
    if data.values is not None:
        if not (kept := np.asarray(np.isfinite(data.values).all(axis=1))).any():
            raise TrainingError("No window has all its targets. Check the targets, and --settle.")
        arrays = {name: array[kept] for name, array in arrays.items()}
    elif recipes.is_plain(recipe) and not (fitter.learned.get(MEMORY_KEY) or data.scarce_classes(kept)):
        fitter.learned[MEMORY_KEY] = remember(data, fitter.trunk, fitter.learned)
    segments = np.repeat(np.arange(len(data.signal.hops)), [len(hops) for hops in data.signal.hops])
    places = (data.window_ends() + segments)[kept]
    arrays["stretches"] = np.cumsum(np.diff(places, prepend=places[0] - 1) != 1)
    windows = Windows(fitter.signal_of(path, fitter.trunk), kept) if (path := window_path(recipe)) else None
    return Features(**arrays, windows=windows, front=undecided(data.blueprint, fitter.learned))


def load_features(source: bytes | FilePath) -> Features:
    """What `Features.save` wrote, from a path or a file's bytes. Its windows stay on the disk."""
    what = "The features file" if isinstance(source, bytes) else Path(source).name
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if sniffing.kind_of(file.read(256)) != "zip":
                raise ValueError("it is no .npz file")
            windows = exported.in_place(file, source if isinstance(source, bytes) else None)
            stored = read_npz("it", file, without="" if windows is None else exported.NAME)
        if (version := stored["format_version"].item()) != FORMAT_VERSION:
            raise ModelError(f"It has format version {version!r}. Upgrade Nervelane.")
        front = from_bytes(stored["front"].tobytes())
        names = ("features", "labels" if front.classes else "targets", *_ORIGINS)
        # Older files don't say where their windows lie, but those of a trial follow each other.
        stored = {"samples": np.full_like(stored["trials"], -1), "stretches": stored["trials"]} | stored
        windows = stored.get("windows", windows)
        found = Features(front=front, windows=windows, **{name: stored[name] for name in (*names, *_TIMES)})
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
    fit &= all(each.dtype.kind == "i" and each.shape == windows for each in (table.runs, table.stretches))
    if table.windows is not None:
        path = window_path(table.front.recipe)
        own = path.tap(table.front.layout).layout if path else None
        shape = own and (*windows, len(own.channels), own.window)
        fit &= table.windows.dtype == np.float32 and table.windows.shape == shape
    if not fit or table.features.shape != (*windows, table.front.width) or not len(table.features):
        raise ValueError("its arrays don't fit each other")
    if np.any((labels < 0) | (labels >= len(table.class_names))) or not np.isfinite(targets).all():
        raise ValueError("a label is not a class, or a target not a number")


def _opened(source: FilePath) -> Recipe | Model | Features:
    if source in PRESETS or not (Path(source).is_file() and os.access(source, os.R_OK)):
        return load_recipe(source)
    with Path(source).open("rb") as file:
        kind = sniffing.kind_of(file.read(256))
    return load_features(source) if kind == "zip" else load_model(source) if kind else load_recipe(source)
