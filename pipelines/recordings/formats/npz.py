"""NumPy archives, in the layout that docs/recordings.md gives."""

import dataclasses
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.errors import RecordingError
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.recording import (
    Recording,
    Trial,
    array_reader,
    changes,
    number_repetitions,
    trials_from_columns,
)
from nervelane.pipelines.settings import listed


def read(path: Path, options: ReadOptions) -> Recording:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a zip archive")
    with np.load(path, allow_pickle=False) as archive:
        arrays = {key: archive[key] for key in archive.files}
    for key in ("x", options.label_column):
        if key is not None and key not in arrays:
            raise RecordingError(f'{path.name} has no array "{key}". It has {listed(arrays)}.')
    if options.rate_hz is None and "fs" not in arrays:
        raise RecordingError(f'{path.name} has no array "fs" with its rate. Give the rate with --rate.')

    scaled = options.unit is None and "scale_uv" in arrays
    recording = Recording.from_array(
        arrays["x"],
        options.rate_hz or float(arrays["fs"].item()),
        channels=arrays["channels"].astype(str).tolist() if "channels" in arrays else None,
        unit=options.unit or ("uV" if scaled else "counts"),
        name=path.name,
    )
    label_key = options.label_column or "label"
    for key in (label_key, "rep", "segment", "marker"):
        if key in arrays and arrays[key].shape != (recording.samples,):
            raise RecordingError(
                f'{path.name} has {recording.samples} samples, but "{key}" has shape {arrays[key].shape}.'
            )
    class_names = tuple(arrays["class_names"].astype(str).tolist()) if "class_names" in arrays else ()
    breaks = changes(arrays["segment"]) if "segment" in arrays else ()

    def label_name(value: Any) -> str:
        if isinstance(value, str):
            return str(value)
        if not class_names:
            return f"{value:g}"
        if value not in range(len(class_names)):
            raise RecordingError(
                f"{path.name} has the label {value}, but only {len(class_names)} class names."
            )
        return str(class_names[int(value)])

    trials: tuple[Trial, ...] = ()
    if label_key in arrays and label_key != "marker":
        trials = trials_from_columns(arrays[label_key], arrays.get("rep"), breaks, label_name)
    elif "marker" in arrays:
        trials = _events(arrays["marker"])
    return dataclasses.replace(
        recording,
        read=array_reader(arrays["x"], float(arrays["scale_uv"].item())) if scaled else recording.read,
        trials=trials,
        breaks=breaks,
        class_order=class_names,
    )


def _events(markers: NDArray[Any]) -> tuple[Trial, ...]:
    return number_repetitions([(at, at, f"{markers[at]:g}") for at in np.flatnonzero(markers).tolist()])
