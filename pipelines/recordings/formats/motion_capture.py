"""C3D: the analog channels of a motion capture, with its events."""

import logging
import warnings
from pathlib import Path
from typing import Any

import c3d
import numpy as np

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings.contents import Column, Contents, Event, reader_of
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import role_of

logger = logging.getLogger(__name__)


def read(path: Path, options: ReadOptions) -> Contents:
    # The library warns of every optional parameter that is absent.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        reader = c3d.Reader(file)
        count, rate_hz = int(reader.analog_used), float(str(np.float32(reader.analog_rate)))
        if not count or not reader.analog_per_frame:
            raise RecordingError(f"{path.name} has no analog channels, which is where C3D keeps EMG.")
        frames = [analog for _, _, analog in reader.read_frames(check_nan=False)]
    if not frames:
        raise RecordingError(f"{path.name} holds no samples.")
    values = np.concatenate(frames, axis=1)
    if len(frames) < reader.frame_count:
        logger.warning("%s is cut off. Its first %g s are read.", path.name, values.shape[1] / rate_hz)
    labels, spelt = (_texts(reader, f"ANALOG:{name}", count) for name in ("LABELS", "UNITS"))
    return Contents(
        name=path.name,
        columns=[Column(label, role_of(label), unit) for label, unit in zip(labels, spelt, strict=True)],
        samples=values.shape[1],
        read=reader_of(list(values)),
        rate_hz=rate_hz,
        events=_events(reader, rate_hz),
    )


def _texts(reader: Any, name: str, count: int) -> list[str]:
    found = reader.get(name)
    texts = [] if found is None else [str(text).strip(" \0") for text in np.ravel(found.string_array)]
    return (texts + [""] * count)[:count]


def _events(reader: Any, rate_hz: float) -> list[Event]:
    """Their times count from the capture's first frame, which a trimmed file no longer has."""
    times = reader.get("EVENT:TIMES")
    if times is None or not times.bytes:
        return []
    seconds = np.reshape(times.float_array, (-1, 2)) @ [60, 1] - (reader.first_frame - 1) / reader.point_rate
    sides, labels = (_texts(reader, f"EVENT:{name}", len(seconds)) for name in ("CONTEXTS", "LABELS"))
    return [
        Event(at, at, label if side in ("", "General") else f"{side} {label}")
        for at, side, label in zip(
            np.rint(seconds * rate_hz).astype(int).tolist(), sides, labels, strict=True
        )
        if label
    ]
