"""NumPy archives, in the layout that docs/recordings.md gives."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.errors import RecordingError
from nervelane.pipelines.recordings.formats import arrays
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.source import Source


def read(path: Path, options: ReadOptions) -> Source:
    found = load_arrays(path)
    return arrays.source_of(path.name, found, arrays.signal_name(path.name, found, ["x"], options), options)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a whole zip archive")
    found = {}
    with np.load(path, allow_pickle=False) as archive:
        for key in archive.files:
            try:
                found[key] = np.asarray(archive[key])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise RecordingError(
                    f'"{key}" in {path.name} is pickled, and pickles can run code, so they are never loaded. '
                    "Save it as an array of numbers or strings."
                ) from None
    return found
