"""The one way in for every file format."""

import importlib
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.errors import RecordingError
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.recordings.selection import pick_channels, pick_repetitions
from nervelane.pipelines.settings import explain, listed

FORMATS = {".npz": "npz", ".edf": "edf"}
"""The module in `formats` that reads each file name ending. It is imported when it is needed."""


def read_recording(
    path: str | os.PathLike[str],
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    channels: Sequence[str] | None = None,
    label_column: str | None = None,
    reps: str | None = None,
) -> Recording:
    """Open a recording. The arguments are those of the command line; see docs/recordings.md."""
    given = {
        "rate_hz": rate_hz,
        "unit": unit,
        "channels": channels,
        "label_column": label_column,
        "reps": reps,
    }
    try:
        options = ReadOptions.model_validate(given)
    except ValidationError as error:
        raise RecordingError(explain(error.errors())) from None
    return open_recording(Path(path), options)


def open_recording(path: Path, options: ReadOptions) -> Recording:
    """Open a recording with options that are already checked."""
    if not path.exists():
        raise RecordingError(f"There is no file {path}.")
    module = FORMATS.get(path.suffix.lower())
    if module is None:
        raise RecordingError(
            f"{path.name} is not in a known format. Nervelane reads {listed(FORMATS)} files."
        )
    reader = importlib.import_module(f"nervelane.pipelines.recordings.formats.{module}")
    try:
        recording: Recording = reader.read(path, options)
    except NervelaneError:
        raise
    except Exception as error:  # The libraries raise almost anything on a damaged file.
        raise RecordingError(f"{path.name} is damaged, or is not a {path.suffix} file: {error}") from error
    if options.channels:
        recording = pick_channels(recording, options.channels)
    return pick_repetitions(recording, options.reps) if options.reps else recording
