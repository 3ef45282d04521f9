"""A signal with its labels, read a block at a time so that a long file never has to fit in memory."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.pipelines.channels import names, units
from nervelane.pipelines.channels.matching import SignalInfo
from nervelane.pipelines.channels.montage import Point
from nervelane.pipelines.common.errors import RecordingError, TrainingError
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_RATE_HZ
from nervelane.pipelines.common.lists import as_list

BLOCK_VALUES = 1 << 21


class Trial(NamedTuple):
    """Samples `start` up to `stop` have one label. An event without a duration has `stop == start`."""

    start: int
    stop: int
    label: str
    repetition: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    """Get one from `read_recording` or `Recording.from_array`.

    Public: `name`, `channels`, `rate_hz`, `unit`, `samples`, `classes`, `read`, `from_array` and `describe`.
    """

    name: str
    channels: tuple[str, ...]
    rate_hz: float
    unit: units.Unit
    samples: int
    read: Callable[[int, int], NDArray[Any]]
    """`read(start, stop)` gives (samples, channels) in `unit`."""
    trials: tuple[Trial, ...] = ()
    """In order of their starts."""
    breaks: tuple[int, ...] = ()
    """The samples at which a new segment starts. The signal is continuous only inside a segment."""
    class_order: tuple[str, ...] = ()
    """The file's own order of labels, if it has one."""
    recorded_channels: int | None = None
    """How many channels there were before some were picked."""
    targets: tuple[str, ...] = ()
    """The names of continuous values to regress on, such as forces or joint angles."""
    read_targets: Callable[[int, int], NDArray[Any]] = lambda start, stop: np.empty((stop - start, 0))
    """`read_targets(start, stop)` gives (samples, targets), in the file's own units."""
    other_columns: tuple[str, ...] = ()
    """What the file holds beside `channels` and `targets`."""
    positions: Mapping[str, Point] = field(default_factory=dict)
    """Of the channels whose electrodes the file places."""
    markers: tuple[tuple[int, str], ...] = ()
    """The samples and texts of a stimulus program's markers, once `trials` has been made of them."""
    warnings: tuple[str, ...] = ()
    """What the reader logged, such as that the file is cut off."""

    def __post_init__(self) -> None:
        if not 1 <= self.rate_hz <= MOST_RATE_HZ:
            raise RecordingError(
                f"{self.name} has a rate of {self.rate_hz:g} Hz, outside 1 to {MOST_RATE_HZ:g}. "
                "Give the right one with --rate."
            )
        if not self.samples or not self.channels:
            raise RecordingError(f"{self.name} holds no samples.")
        if len(self.channels) > MOST_CHANNELS:
            raise RecordingError(
                f"{self.name} has {len(self.channels)} channels, and the limit is {MOST_CHANNELS}. "
                "The signal must have one row for each sample."
            )

    @classmethod
    def from_array(
        cls,
        signal: ArrayLike,
        rate_hz: float,
        *,
        labels: ArrayLike | None = None,
        channels: Sequence[str] | None = None,
        unit: str = "uV",
        name: str = "The recording",
        targets: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """`signal` is (samples, channels). `labels` has a class name for each sample, or "" for none.

        `targets` has a value for each sample under each name, to regress on.
        """
        array, channels = np.asarray(signal), as_list(channels)
        if array.ndim != 2 or array.dtype.kind not in "iuf":
            raise RecordingError(
                f"{name}: the signal must be numbers of shape (samples, channels), "
                f"but is {array.dtype} of shape {array.shape}."
            )
        if channels is not None and len(channels) != array.shape[1]:
            raise RecordingError(f"{name} has {array.shape[1]} channels, but {len(channels)} channel names.")
        if labels is not None and np.shape(labels) != (len(array),):
            raise RecordingError(f"{name} has {len(array)} samples, but labels of shape {np.shape(labels)}.")
        columns = [np.asarray(values) for values in (targets or {}).values()]
        if any(column.shape != (len(array),) or column.dtype.kind not in "iuf" for column in columns):
            raise RecordingError(f"{name} has {len(array)} samples, so each target must be as many numbers.")
        try:
            scale = units.microvolts_per(units.check_unit(unit))
        except ValueError as error:
            raise RecordingError(f"{error}.") from None
        return cls(
            name=name,
            channels=names.complete(channels or (), array.shape[1]),
            rate_hz=rate_hz,
            unit="uV" if scale else "counts",
            samples=len(array),
            read=_array_reader(array, scale or 1.0),
            trials=() if labels is None else _trials_of(np.asarray(labels).astype(str)),
            targets=tuple(targets or ()),
            read_targets=_array_reader(np.array(columns, np.float64).reshape(len(columns), len(array)).T),
        )

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that occur."""
        present = {trial.label for trial in self.trials}
        ordered = [label for label in dict.fromkeys(self.class_order) if label in present]
        return (*ordered, *sorted(present.difference(ordered)))

    @property
    def segments(self) -> list[tuple[int, int]]:
        """The start and stop of each continuous stretch."""
        return list(pairwise((0, *self.breaks, self.samples)))

    @property
    def info(self) -> SignalInfo:
        """The recording as a source for a model."""
        count = len(self.channels)
        return SignalInfo(self.name, self.channels, [self.unit] * count, self.rate_hz, range(count))

    @property
    def block_samples(self) -> int:
        """How many samples take a few megabytes to read."""
        return BLOCK_VALUES // max(len(self.channels), self.recorded_channels or 0)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        """The signal in consecutive pieces of a few megabytes."""
        stop = self.samples if stop is None else stop
        size = self.block_samples
        for first in range(start, stop, size):
            yield self.read(first, min(first + size, stop))

    def trials_between(self, start: int, stop: int) -> tuple[Trial, ...]:
        """The trials that start in this stretch."""
        first, last = (bisect.bisect_left(self.trials, edge, key=lambda t: t.start) for edge in (start, stop))
        return self.trials[first:last]

    def describe(self) -> dict[str, Any]:
        """What `inspect --json` prints. `labels` counts trials."""
        counts = Counter(trial.label for trial in self.trials)
        return {
            "channels": list(self.channels),
            "rate": self.rate_hz,
            "samples": self.samples,
            "unit": self.unit,
            "labels": {label: counts[label] for label in self.classes},
            "repetitions": sorted({trial.repetition for trial in self.trials}),
            "segments": len(self.breaks) + 1,
            "targets": list(self.targets),
            "other_columns": list(self.other_columns),
        }


class Span(NamedTuple):
    """Continuous signal of one recording."""

    recording: Recording
    start: int
    stop: int


def check_one(recording: object) -> None:
    """Some public functions take one recording and others a list, which is easy to mix up."""
    if not isinstance(recording, Recording):
        raise RecordingError(
            f"Expected one recording, as read_recording gives, but got a {type(recording).__name__}."
        )


def check_several(recordings: object) -> None:
    """The same for those that take a list."""
    if not isinstance(recordings, Sequence) or isinstance(recordings, str) or not recordings:
        raise TrainingError("Give a list of at least one recording, such as [read_recording(path)].")
    for recording in recordings:
        check_one(recording)


def _array_reader(array: NDArray[Any], scale: float = 1.0) -> Callable[[int, int], NDArray[Any]]:
    """A `read` function for a signal in memory."""
    if scale == 1.0:
        return lambda start, stop: array[start:stop]
    return lambda start, stop: array[start:stop].astype(np.float64) * scale


def _trials_of(labels: NDArray[np.str_]) -> tuple[Trial, ...]:
    """Each run of one label is a trial, unless its name is empty."""
    runs = pairwise(sorted({0, *changes(labels), len(labels)}))
    return number_repetitions([(start, stop, str(labels[start])) for start, stop in runs if labels[start]])


def number_repetitions(spans: Sequence[tuple[int, int, str]]) -> tuple[Trial, ...]:
    """Trials from (start, stop, label), where repetition n is the n-th trial of its class."""
    seen: Counter[str] = Counter()
    trials = []
    for start, stop, label in sorted(spans):
        trials.append(Trial(start, stop, label, seen[label]))
        seen[label] += 1
    return tuple(trials)


def changes(column: NDArray[Any]) -> tuple[int, ...]:
    """The samples that differ from the one before."""
    return tuple((np.flatnonzero(column[1:] != column[:-1]) + 1).tolist())


def reading_warnings(recordings: Sequence[Recording]) -> list[str]:
    """Those of all the recordings, each once."""
    return list(dict.fromkeys(text for recording in recordings for text in recording.warnings))
