"""MATLAB files. NinaPro's variables and OT Bioelettronica's exports are read without flags."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings.contents import Contents
from nervelane.pipelines.recordings.formats import arrays, matlab_check, ot_export
from nervelane.pipelines.recordings.options import ReadOptions

logger = logging.getLogger(__name__)

_HDF5_VERSION = 2
_NINAPRO = (("restimulus", "rerepetition"), ("stimulus", "repetition"))
"""Labels and their repetitions: those corrected to the movement, then those of the cue."""


def read(path: Path, options: ReadOptions) -> Contents:
    found = dict(_flattened(_load(path)))
    if ot_export.is_export(found, options):
        return ot_export.contents_of(path.name, found, options)
    key = arrays.signal_name(path.name, found, ["emg", "eeg", "x"], options)
    # MATLAB users keep channels in rows as often as in columns, and a recording is longer than it is wide.
    found = {name: a.T if a.ndim == 2 and a.shape[0] < a.shape[1] else a for name, a in found.items()}
    pairs = [pair for pair in _NINAPRO if pair[0] in found and found[pair[0]].ndim == 1]
    pair = next((pair for pair in pairs if options.label_column in (None, pair[0])), None)
    if pair is None or key != "emg":
        return arrays.source_of(path.name, found, key, options)

    label, repetition = pair
    found = _cut_to_labels(path.name, found, label)
    if repetition in found:
        found[repetition] = _repetitions_from_zero(found[repetition])
    source = arrays.source_of(path.name, found, key, options)
    unused = {name for other in _NINAPRO for name in other} - {label, repetition}
    return dataclasses.replace(
        source,
        columns=[dataclasses.replace(c, role="other") if c.name in unused else c for c in source.columns],
        class_names=["rest", *map(str, range(1, min(int(found[label].max()), 10_000) + 1))],
    )


def _load(path: Path) -> Mapping[str, Any]:
    matlab_check.check(path)
    with path.open("rb") as file:
        if scipy.io.matlab.matfile_version(file)[0] != _HDF5_VERSION:
            return dict(scipy.io.loadmat(file, simplify_cells=True))
    try:
        import pymatreader
    except ImportError:
        raise RecordingError(
            f"{path.name} is a MATLAB 7.3 file. Install its reader with: pip install 'nervelane[matlab]'. "
            "Or save it again in MATLAB with the option -v7."
        ) from None
    return dict(pymatreader.read_mat(path))


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Arrays of numbers or text. A field of a struct is named `struct.field`."""
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
            if all(isinstance(item, str) for item in value):
                yield prefix + name, np.array(list(value), str)
        elif np.asarray(value).dtype.kind in "biufU":
            yield prefix + name, np.asarray(value)


def _cut_to_labels(name: str, found: dict[str, NDArray[Any]], label: str) -> dict[str, NDArray[Any]]:
    lengths = sorted((len(found["emg"]), len(found[label])))
    if lengths[0] == lengths[1]:
        return found
    sizes = f'{name} has {len(found["emg"])} samples of "emg", but {len(found[label])} of "{label}".'
    if lengths[0] < 0.99 * lengths[1]:
        raise RecordingError(f"{sizes} Name other labels with --label-column.")
    logger.warning("%s The longer is cut at its end.", sizes)
    return {key: a[: lengths[0]] if a.ndim and len(a) in lengths else a for key, a in found.items()}


def _repetitions_from_zero(numbers: NDArray[Any]) -> NDArray[np.int64]:
    """NinaPro counts from 1 and gives rest 0. Here a rest belongs to the movement that follows it."""
    moving = np.flatnonzero(numbers)
    if not len(moving):
        return np.zeros(len(numbers), np.int64)
    following = np.minimum(np.searchsorted(moving, np.arange(len(numbers))), len(moving) - 1)
    return np.asarray(numbers[moving[following]], np.int64) - 1
