"""The model file: safetensors, with JSON in its metadata. docs/formats.md describes it."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import ModelError
from nervelane.pipelines.common.limits import MOST_MODEL_BYTES
from nervelane.pipelines.common.settings import validating
from nervelane.pipelines.models import sniffing
from nervelane.pipelines.models.migration import without_cascade
from nervelane.pipelines.models.model import Blueprint, Model, checksum
from nervelane.pipelines.recipes.recipe import GATE_KEY

FORMAT_VERSION = 2
_METADATA_KEY = "nervelane"

_REMEDY = "Copy the file again, or make a new one with `nervelane train`."


def save_model(model: Model, path: FilePath) -> None:
    """Write the model. An existing file is replaced only by a complete new one."""
    save(to_bytes(model), path, ModelError)


def load_model(path: FilePath) -> Model:
    """Read and check a model file."""
    try:
        with Path(path).open("rb") as file:
            return from_bytes(file.read(MOST_MODEL_BYTES + 1))
    except OSError as error:
        raise ModelError(f"Can't read the model {os.fspath(path)}: {error.strerror}.") from None
    except ModelError as error:
        raise ModelError(f"{Path(path).name}: {error}") from None


def to_bytes(model: Model) -> bytes:
    """The model's file. The same model always gives the same bytes."""
    settings = model.blueprint.model_dump(mode="json")
    header = {"format_version": FORMAT_VERSION, "model": settings, "sha256": checksum(settings, model.arrays)}
    content = safetensors.numpy.save(model.arrays, {_METADATA_KEY: json.dumps(header)})
    if len(content) > MOST_MODEL_BYTES:
        raise ModelError(
            f"The model is over the limit of {MOST_MODEL_BYTES >> 20} MiB. Use fewer or smaller members."
        )
    return content


def from_bytes(content: bytes) -> Model:
    """The model in a file's bytes. Raises `ModelError` for anything else."""
    if len(content) > MOST_MODEL_BYTES:
        raise ModelError(f"The file is over the limit of {MOST_MODEL_BYTES >> 20} MiB for a model.")
    header, arrays = _unpack(content)
    version = header.get("format_version")
    if version not in range(1, FORMAT_VERSION + 1):
        raise ModelError(
            f"The model has format version {version!r}, and this Nervelane reads up to {FORMAT_VERSION}. "
            "Upgrade Nervelane."
        )
    if header.get("sha256") != checksum(header.get("model"), arrays):
        raise ModelError(f"The model is damaged: its content doesn't match its checksum. {_REMEDY}")
    with validating(ModelError, "The model's description is not valid."):
        blueprint = Blueprint.model_validate(header.get("model"))
    learned: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
    for full_name, array in arrays.items():
        key, _, name = full_name.rpartition(".")
        learned[key][name] = array
    if version == 1 and GATE_KEY in learned:
        return without_cascade(header["model"], blueprint, learned)
    return Model(blueprint, learned)


def _unpack(content: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        arrays = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        kind = sniffing.kind_of(content)
        if kind == "pickle":
            raise ModelError(sniffing.PICKLE_REFUSAL) from None
        if kind in ("xgboost", "lightgbm", "onnx"):
            raise ModelError(
                "This is another library's model, which doesn't know its features. Join the two with "
                "`nervelane import-model`, or with POST /v1/models/{name}/import."
            ) from None
        raise ModelError(f"This is not a model file, or it is cut short ({error}). {_REMEDY}") from None
    try:
        # The library reads metadata only from a path.
        table = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        return {**json.loads(table["__metadata__"][_METADATA_KEY])}, arrays
    except (KeyError, TypeError, ValueError, RecursionError):
        raise ModelError(f"This safetensors file doesn't describe a Nervelane model. {_REMEDY}") from None
