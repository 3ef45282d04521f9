"""Artifact removal for a whole recording."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.artifacts import courses
from nervelane.pipelines.artifacts.components import Components
from nervelane.pipelines.artifacts.excerpt import Excerpt, Finite
from nervelane.pipelines.artifacts.fit import LEAST_RATE_HZ, Criteria, Fit
from nervelane.pipelines.artifacts.sensors import Sensors
from nervelane.pipelines.cleaning.report import render
from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed, validating
from nervelane.pipelines.recordings.export import export
from nervelane.pipelines.recordings.recording import Recording, check_one

_LEAST_S, _ADVISED_S = 2.0, 30.0
_ADVISED_CHANNELS = 8


@dataclass(frozen=True)
class Cleaning:
    """What `clean` returns. Public: `recording`, `describe`, `save` and `save_report`."""

    recording: Recording
    """The cleaned recording, with the channels, unit, labels and segments of the original."""
    original: Recording
    sensors: Sensors
    components: Components
    automatic: NDArray[np.bool_]
    """The components that would have been removed without `keep` and `remove`."""
    warnings: tuple[str, ...]
    worst_sample: int
    """Where most was removed."""

    def describe(self) -> dict[str, Any]:
        """What `clean --json` prints."""
        found, channels = self.components, self.original.channels
        return {
            **found.describe(channels, self.automatic),
            "unchanged_channels": [channels[column] for column in np.flatnonzero(self.sensors.auxiliary)],
            "warnings": list(self.warnings),
        }

    def save(self, path: FilePath) -> None:
        """Write the cleaned recording as FIF, EDF+ or BDF+, going by the name's ending."""
        export(self.recording, Path(path))

    def save_report(self, path: FilePath) -> None:
        """Write one HTML page with traces and spectra before and after, and every component."""
        save(render(self), path)


def clean(
    recording: Recording,
    *,
    eog: Sequence[str] = (),
    ecg: Sequence[str] = (),
    keep: Sequence[int] | str = (),
    remove: Sequence[int] | str = (),
    seed: int = 0,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Cleaning:
    """Take eye, heart, muscle and mains components out of a recording.

    `eog` and `ecg` name channels that see the eyes and the heart, where their names don't say so. `keep` and
    `remove` overrule the choice, by the numbers of a run with the same arguments.
    """
    progress = progress or silent
    _check(recording, seed)
    keep, remove = _numbers(keep), _numbers(remove)
    with validating(RecordingError):
        criteria = Criteria(eye_channels=tuple(as_list(eog)), heart_channels=tuple(as_list(ecg)))
    try:
        sensors = criteria.sensors(recording.channels, recording.positions)
    except ValueError as error:
        raise RecordingError(f"In {recording.name}, {error}.") from None

    progress(0.0, "reading")
    excerpt = Excerpt.of_recording(recording)
    progress(0.2, "ica")
    found = Fit(excerpt, sensors, criteria, get_backend(backend), seed).components()
    chosen = found.but(removed=_overruled(found.removed, keep, remove))
    progress(0.7, "subtracting")
    artifacts = _artifacts(recording, chosen, found.removed)
    maps = (chosen.taken[0] * ~sensors.auxiliary[:, None]).T

    def read(start: int, stop: int) -> NDArray[Any]:
        block = recording.read(start, stop)
        first = max(start, 0)
        removed = artifacts[first : first + len(block)] @ maps
        return np.asarray(block - removed, np.result_type(block.dtype, np.float32))

    sizes = np.sum(maps**2, axis=1).astype(np.float32)
    worst = int(np.einsum("sc,sc,c->s", artifacts, artifacts, sizes).argmax())
    progress(1.0, "done")
    warnings = _warnings(recording, excerpt, found)
    cleaned = dataclasses.replace(recording, read=read)
    return Cleaning(cleaned, recording, sensors, chosen, found.removed, warnings, worst)


def _check(recording: Recording, seed: int) -> None:
    check_one(recording)
    if not 0 <= seed < 2**32:
        raise RecordingError(f"The seed must be from 0 to {2**32 - 1}, but is {seed}.")
    if len(recording.channels) < 2:
        raise RecordingError(f"{recording.name} has one channel, and ICA needs several. Use a filter.")
    if recording.rate_hz < LEAST_RATE_HZ:
        raise RecordingError(
            f"{recording.name} has a rate of {recording.rate_hz:g} Hz, and cleaning needs {LEAST_RATE_HZ:g}. "
            "If the file's rate is wrong, give the right one with --rate."
        )
    if recording.samples < _LEAST_S * recording.rate_hz:
        raise RecordingError(
            f"{recording.name} is under {_LEAST_S:g} s long, too short for ICA. Record a minute or more."
        )


def _overruled(removed: NDArray[np.bool_], keep: Sequence[int], remove: Sequence[int]) -> NDArray[np.bool_]:
    if strays := [number for number in (*keep, *remove) if number not in range(len(removed))]:
        raise RecordingError(f"There is no component {listed(strays)}. They are 0 to {len(removed) - 1}.")
    if both := sorted({*keep} & {*remove}):
        raise RecordingError(f"Component {listed(both)} can't be both kept and removed.")
    numbers = np.arange(len(removed))
    return (removed & ~np.isin(numbers, keep)) | np.isin(numbers, remove)


def _artifacts(recording: Recording, chosen: Components, automatic: NDArray[np.bool_]) -> NDArray[np.float32]:
    """(samples, removed components): how much of each map is to be subtracted."""
    rows, finite = chosen.taken[1], Finite(recording)
    found, start = np.empty((recording.samples, len(rows)), np.float32), 0
    while len(rows) and start < recording.samples:
        block = finite.read(start, min(start + recording.block_samples, recording.samples))
        found[start : start + len(block)] = block @ rows.T
        start += len(block)
    for column, index in enumerate(chosen.removed_numbers):
        kind = chosen.reason(index) if automatic[index] else None
        offset = rows[column] @ np.nan_to_num(finite.offsets)
        for start, stop in recording.segments:
            source = found[start:stop, column].astype(np.float64) + offset
            found[start:stop, column] = courses.artifact(kind, source, recording.rate_hz)
    return found


def _warnings(recording: Recording, excerpt: Excerpt, found: Components) -> tuple[str, ...]:
    flat = [recording.channels[column] for column in np.flatnonzero(~excerpt.samples.any(axis=0))]
    cases = {
        f"{listed(flat)} has no signal, and is left as it is.": flat,
        f"With under {_ADVISED_S:g} s of signal, ICA separates poorly.": excerpt.seconds < _ADVISED_S,
        f"With fewer than {_ADVISED_CHANNELS} channels, a component takes much brain signal with it.": (
            len(recording.channels) < _ADVISED_CHANNELS and found.removed.any()
        ),
    }
    return (*(text for text, applies in cases.items() if applies), *found.warnings())


def _numbers(given: Sequence[int] | str) -> list[int]:
    try:
        return [int(item) for item in as_list(given)] if isinstance(given, str) else list(given)
    except ValueError:
        raise RecordingError(f'--keep and --remove take numbers such as 0,3, and not "{given}".') from None
