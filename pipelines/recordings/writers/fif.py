"""FIF, written by MNE a buffer at a time."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from numpy.typing import NDArray

from nervelane.pipelines.recordings.contents import Event, is_narrow
from nervelane.pipelines.recordings.recording import BLOCK_VALUES, Recording
from nervelane.pipelines.recordings.writers.columns import column_names, read_columns

logger = logging.getLogger(__name__)

SPLIT_BYTES = 1 << 31
"""The most that the format allows in one file."""


class _LazyRaw(mne.io.BaseRaw):  # type: ignore[misc]
    """MNE's hook for data that stay on disk. It hides every attribute from the hook but `_raw_extras`."""

    def _read_segment_file(
        self, data: NDArray[Any], idx: Any, fi: int, start: int, stop: int, cals: Any, mult: Any
    ) -> None:
        data[:] = self._raw_extras[fi]["read"](int(start), int(stop)).T[idx]


def write(recording: Recording, events: Sequence[Event], path: Path) -> None:
    count = len(recording.channels)
    titles = list(column_names(recording, path.name))
    kinds = [*map(_kind, recording.channels), *["misc"] * len(recording.targets)]
    info = mne.create_info(titles, recording.rate_hz, kinds, verbose="error")
    for name, channel in zip(recording.channels, info["chs"], strict=False):
        channel["loc"][:3] = recording.positions.get(name, np.nan)
    gains = np.ones(len(titles))
    if recording.unit == "uV":
        gains[:count] = 1e-6
    else:
        for channel in info["chs"]:
            channel["unit"] = FIFF.FIFF_UNIT_NONE

    extras = {"read": lambda start, stop: read_columns(recording, start, stop) * gains}
    raw = _LazyRaw(info, last_samps=[recording.samples - 1], raw_extras=[extras], verbose="error")
    edges = np.array([event[:2] for event in events], np.float64).reshape(-1, 2)
    times_s = edges / recording.rate_hz
    texts = [event.label for event in events]
    raw.set_annotations(mne.Annotations(times_s[:, 0], times_s[:, 1] - times_s[:, 0], texts), verbose="error")
    stored = np.round(times_s.astype(np.float32).astype(np.float64) * np.float32(recording.rate_hz))
    if moved := int(np.abs(stored - edges).max(initial=0)):
        logger.warning(
            "FIF keeps times in single precision, which moves labels in %s by up to %d samples.",
            path.name,
            moved,
        )
    narrow = is_narrow(recording.read(0, 1).dtype) and not recording.targets
    raw.save(
        path.with_suffix(".fif"),
        fmt="single" if narrow else "double",
        buffer_size_sec=min(1.0, BLOCK_VALUES / len(titles) / recording.rate_hz),
        split_size=SPLIT_BYTES,
        verbose="error",
    )
    path.with_suffix(".fif").replace(path)  # MNE insists on an ending in lower case.


def _kind(title: str) -> str:
    return next((kind for kind in ("emg", "eog", "ecg") if kind in title.casefold()), "eeg")
