"""The one way in for every file format."""

import dataclasses
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from nervelane.pipelines.common.atomic import FilePath
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.notices import collected
from nervelane.pipelines.common.settings import listed, validating
from nervelane.pipelines.recordings import events_file
from nervelane.pipelines.recordings.assemble import assemble, explained
from nervelane.pipelines.recordings.contents import Contents
from nervelane.pipelines.recordings.labels import runs
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.recording import Recording, Trial
from nervelane.pipelines.recordings.selection import pick_repetitions

FORMATS = {
    ".xdf": "xdf",
    ".edf": "edf",
    ".bdf": "edf",
    ".gdf": "mne_raw",
    ".vhdr": "mne_raw",
    ".fif": "mne_raw",
    ".set": "mne_raw",
    ".hea": "wfdb_record",
    ".c3d": "motion_capture",
    ".npz": "npz",
    ".mat": "matlab",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".txt": "delimited",
}
"""The module in `formats` that reads each file name ending. It is imported when it is needed."""

_HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set", ".dat": ".hea", ".atr": ".hea"}
"""For a format of several files, the one that describes the others."""
_ONLY_FOR = {
    "stream": (("xdf",), "XDF files"),
    "variable": (("matlab", "npz"), "MATLAB and NumPy files"),
    "decimal": (("delimited",), "text files"),
    "pattern": ((), "folders"),
}


def read_recording(
    path: FilePath,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    channels: Sequence[str] | None = None,
    label_column: str | None = None,
    reps: str | None = None,
    stream: str | None = None,
    variable: str | None = None,
    pattern: str | None = None,
    decimal: Literal[".", ","] | None = None,
    labels: Sequence[str] | None = None,
    event_duration_s: float | Literal["next"] | None = None,
    targets: Sequence[str] | None = None,
    events: FilePath | None = None,
) -> Recording:
    """Open a recording. The arguments are those of the command line; see docs/recordings.md."""
    given = {name: value for name, value in locals().items() if name in ReadOptions.model_fields}
    with validating(RecordingError):
        options = ReadOptions.model_validate(given)
    return open_recording(Path(path), options, None if events is None else Path(events))


def open_recording(path: Path, options: ReadOptions, events: Path | None = None) -> Recording:
    """Open a file or a folder with options that are already checked. `events` is a table of its labels."""
    with collected() as warnings:
        recording = _open(path, options, events)
    return dataclasses.replace(recording, warnings=tuple(warnings))


def _open(path: Path, options: ReadOptions, events: Path | None) -> Recording:
    with explained(path.name):
        path = _main_file(path)
        source = open_source(path, options)
        recording = assemble(source, options, events, events_file.beside(path))
        if options.reps and not recording.trials and (columns := source.with_role("repetition")):
            # Without labels, a column of repetitions still says what to keep.
            spans = runs(source.values(columns[0]))
            unnamed = tuple(Trial(start, stop, "", int(n)) for start, stop, n in spans if n.isdecimal())
            picked = pick_repetitions(dataclasses.replace(recording, trials=unnamed), options.reps)
            return dataclasses.replace(picked, trials=())
    return pick_repetitions(recording, options.reps) if options.reps else recording


def open_source(path: Path, options: ReadOptions) -> Contents:
    """What is in a file or a folder."""
    module = "folder" if path.is_dir() else FORMATS.get(path.suffix.lower())
    if module is None:
        raise RecordingError(
            f"{path.name} is not in a known format. Nervelane reads {listed(FORMATS, len(FORMATS))} files."
        )
    if module != "folder":
        if not path.is_file() or not path.stat().st_size:
            raise RecordingError(f"{path.name} is empty.")
        for option, (modules, what) in _ONLY_FOR.items():
            if getattr(options, option) is not None and module not in modules:
                raise RecordingError(f"--{option} is for {what}, and {path.name} is not one. Leave it out.")
    reader = importlib.import_module(f"nervelane.pipelines.recordings.formats.{module}")
    with explained(path.name):
        source: Contents = reader.read(path, options)
    return source


def _main_file(path: Path) -> Path:
    if not path.exists():
        record = path.parent / f"{path.name}.hea"  # WFDB's own tools take a record's name without an ending.
        if not record.is_file():
            raise RecordingError(f"There is no file {path}.")
        return record
    if path.is_dir() or path.suffix.lower() not in _HEADERS:
        return path
    header = path.with_suffix(_HEADERS[path.suffix.lower()])
    if not header.is_file():
        raise RecordingError(f"{path.name} can't be read without {header.name}, which is not beside it.")
    return header
