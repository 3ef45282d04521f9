"""Motor units' firings as files for other programs."""

import gzip
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.atomic import FilePath
from nervelane.pipelines.reports.tables import as_csv
from nervelane.pipelines.units.trace import Trace

_USUAL_PITCH_MM = 8
_PITCH = re.compile(r"[A-Z]{2}(\d\d)MM\d{4}")
"""In the name of an OT Bioelettronica grid, such as GR08MM1305."""


def writer_for(path: FilePath) -> Callable[[Trace], bytes]:
    """By the name's ending."""
    writers = {".csv": as_table, ".json": for_openhdemg}
    if (ending := Path(path).suffix.lower()) not in writers:
        raise NervelaneError(f"{Path(path).name} must end in .csv, or in .json for openhdemg.")
    return writers[ending]


def as_table(trace: Trace) -> bytes:
    """A row for each firing, in the order of time."""
    pairs = sorted((at, number) for number, own in enumerate(trace.firings.values()) for at in own.tolist())
    names, rate_hz = list(trace.firings), trace.model.rate_hz
    rows = ({"unit": names[number], "sample": at, "time_s": round(at / rate_hz, 6)} for at, number in pairs)
    return as_csv(("unit", "sample", "time_s"), rows)


def for_openhdemg(trace: Trace) -> bytes:
    """What its `emg_from_json` opens: gzipped JSON, whose values are JSON texts again."""
    recording, units = trace.recording, trace.fit["units"]
    fired = np.zeros(trace.sources.shape, np.int8)
    for number, samples in enumerate(trace.firings.values()):
        fired[samples, number] = 1
    pitch = _PITCH.search(trace.model.channels[0])
    plain = {
        "SOURCE": "CUSTOMCSV",
        "FILENAME": recording.name,
        "MUPULSES": [samples.tolist() for samples in trace.firings.values()],
        "FSAMP": recording.rate_hz,
        "IED": int(pitch[1]) if pitch else _USUAL_PITCH_MM,
        "EMG_LENGTH": recording.samples,
        "NUMBER_OF_MUS": len(units),
    }
    tables = {
        "RAW_SIGNAL": trace.signal(),
        "REF_SIGNAL": recording.read_targets(0, recording.samples)[:, :1]
        if recording.targets
        else np.zeros((0, 1)),
        "ACCURACY": np.array([[unit["silhouette"]] for unit in units]),
        "IPTS": trace.sources * np.abs(trace.sources),
        "BINARY_MUS_FIRING": fired,
        "EXTRAS": np.zeros((0, 1)),
    }
    texts = {name: json.dumps(value) for name, value in plain.items()} | {
        name: _table(values) for name, values in tables.items()
    }
    return gzip.compress(json.dumps(texts).encode(), 4, mtime=0)


def _table(values: NDArray[Any]) -> str:
    """As pandas writes a frame with `orient="split"`."""
    rounded = values.astype(np.float64).round(4) if values.dtype.kind == "f" else values
    parts = {"columns": [*range(values.shape[1])], "index": [*range(len(values))], "data": rounded.tolist()}
    return to_json(parts, inf_nan_mode="null").decode()
