"""NumPy archives, in the layout that docs/recordings.md gives."""

import zipfile
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from nervelane.pipelines.recordings.contents import Contents
from nervelane.pipelines.recordings.expansion import read_npz
from nervelane.pipelines.recordings.formats import arrays
from nervelane.pipelines.recordings.options import ReadOptions


def read(path: Path, options: ReadOptions) -> Contents:
    found = load_arrays(path)
    return arrays.source_of(path.name, found, arrays.signal_name(path.name, found, ["x"], options), options)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a whole zip archive")
    with path.open("rb") as file:
        return read_npz(path.name, file)
