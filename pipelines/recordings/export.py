"""Writes a recording in a format that other tools read."""

import importlib
import logging
import shutil
from pathlib import Path

from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.contents import Event
from nervelane.pipelines.recordings.labels import BREAK_TEXT
from nervelane.pipelines.recordings.recording import Recording, number_repetitions
from nervelane.pipelines.recordings.writers import bids

logger = logging.getLogger(__name__)

_EXPORT_FORMATS = {".edf": "edf", ".bdf": "edf", ".fif": "fif"}
"""The module in `writers` for each file name ending."""


def check_name(path: Path) -> None:
    """Raises `RecordingError` unless the name's ending is that of a format which can be written."""
    if path.suffix.lower() not in _EXPORT_FORMATS:
        raise RecordingError(f"{path.name} must end in one of {listed(_EXPORT_FORMATS)}.")


def export(recording: Recording, path: Path, *, keeps_repetitions: bool = False) -> None:
    """Write the channels, targets, labels and segments. `path` is replaced whole, or left as it was.

    What the format can't hold is named in a warning.
    """
    check_name(path)
    module = _EXPORT_FORMATS[path.suffix.lower()]
    if path.is_dir():
        raise RecordingError(f"{path} is a folder. Give the name of a file.")
    writer = importlib.import_module(f"nervelane.pipelines.recordings.writers.{module}")
    events = [Event(*trial[:3]) for trial in recording.trials]
    events += [Event(at, at, BREAK_TEXT) for at in recording.breaks]
    # A folder, since a long FIF recording is several files that know each other's names.
    staging = atomic.partial_path(path)
    try:
        staging.mkdir(atomic.PRIVATE_FOLDER)
        writer.write(recording, sorted(events, key=lambda event: event[:3]), staging / path.name)
        for part in sorted(staging.iterdir(), key=lambda part: part.name == path.name):
            atomic.commit(part, path.with_name(part.name))
    except OSError as error:
        raise RecordingError(f"{path} can't be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    numbered = number_repetitions([trial[:3] for trial in recording.trials])
    if not keeps_repetitions and sorted(recording.trials) != list(numbered):
        logger.warning(
            "%s has no place for repetition numbers. In it, repetition n is the n-th trial of its class.",
            path.name,
        )
    if recording.other_columns:
        logger.warning(
            "%s has no channel for %s. --channels and --targets choose what is written.",
            path.name,
            listed(recording.other_columns),
        )


def export_bids(recording: Recording, root: Path, name: str) -> Path:
    """Add the recording to a BIDS dataset, which is made if need be. Returns the signal's file."""
    path = bids.place(root, name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        export(recording, path, keeps_repetitions=True)
        bids.describe(recording, root, path)
    except OSError as error:
        raise RecordingError(f"{path} can't be written: {error.strerror or error}.") from error
    return path
