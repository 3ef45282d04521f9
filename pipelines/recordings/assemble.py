"""Makes a recording of what a format's module found. The options mean the same for every format."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.channels import units
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.limits import MOST_RATE_HZ
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings import counters, events_file, labels
from nervelane.pipelines.recordings.columns import Choice, choose
from nervelane.pipelines.recordings.contents import Contents, Event
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.recording import Recording

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 5


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns whatever goes wrong while a file is read into a `RecordingError`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except NervelaneError:
        raise
    except PermissionError as error:
        raise RecordingError(f"{name} can't be read: {error.strerror}.") from error
    except Exception as error:  # The libraries raise almost anything on a damaged file.
        reason = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        raise RecordingError(
            f"{name} is damaged, or is not in the format that its name says: {reason}."
        ) from error


def assemble(source: Contents, options: ReadOptions, events: Path | None, sidecar: Path | None) -> Recording:
    """`events` is the events file that the user named, and `sidecar` one that lies beside the recording."""
    if source.samples <= 0:
        raise RecordingError(f"{source.name} holds no samples.")
    choice = choose(source.name, source.columns, options)
    used = [source.columns[number] for number in (*choice.channels, *choice.targets)]
    if error := next((column.error for column in used if column.error), None):
        raise RecordingError(error)
    rate_hz = options.rate_hz or source.rate_hz
    if rate_hz is None:
        raise RecordingError(f"{source.name} doesn't say its sampling rate. Give it in Hz with --rate.")
    if not 1 <= rate_hz <= MOST_RATE_HZ:
        raise RecordingError(
            f"{source.name} has a rate of {rate_hz:g} Hz, outside 1 to {MOST_RATE_HZ:g}. "
            "Give the right one with --rate."
        )
    for doubt in choice.doubts[:_MOST_WARNINGS]:
        logger.warning("%s: %s", source.name, doubt)
    for warning in [column.warning for column in used if column.warning][:_MOST_WARNINGS]:
        logger.warning("%s They are read as missing values (NaN).", warning)

    segments = [start for n in source.with_role("segment") for start, _, _ in labels.runs(source.values(n))]
    edges = [*source.breaks, *segments]
    edges += counters.breaks(source, rate_hz, edges)
    breaks = tuple(sorted({at for at in edges if 0 < at < source.samples}))
    named_inside = choice.label is not None or source.labels_chosen
    events = events or (None if named_inside else sidecar)
    found = _events(source, choice, options, events, rate_hz, breaks)
    scales = _scales(source, choice, options)
    renamed = labels.new_names(options)
    taken = {*choice.channels, *choice.targets}
    return Recording(
        name=source.name,
        channels=tuple(choice.names[number] for number in choice.channels),
        rate_hz=float(rate_hz),
        unit="uV" if any(scales) else "counts",
        samples=source.samples,
        read=_reader(source, choice.channels, [scale or 1.0 for scale in scales]),
        trials=labels.to_trials(source, found, rate_hz, options),
        breaks=breaks,
        class_order=tuple(renamed.values() or source.class_names),
        recorded_channels=choice.recorded_channels if options.channels else None,
        targets=tuple(choice.names[number] for number in choice.targets),
        read_targets=_reader(source, choice.targets, [1.0] * len(choice.targets)),
        other_columns=tuple(name for number, name in enumerate(choice.names) if number not in taken),
        positions={choice.names[n]: at for n in choice.channels if (at := source.columns[n].position)},
    )


def _events(
    source: Contents,
    choice: Choice,
    options: ReadOptions,
    file: Path | None,
    rate_hz: float,
    breaks: Sequence[int],
) -> list[Event]:
    if file is not None:
        with explained(file.name):
            label_column = None if choice.label is not None else options.label_column
            rows = events_file.read_events(file, label_column, rate_hz)
        return labels.split_annotations(file.name, rows)[0]
    if options.label_column and choice.label is None and not source.labels_chosen:
        likely_first = sorted(range(len(source.columns)), key=lambda n: source.columns[n].role == "signal")
        raise RecordingError(
            f'{source.name} has no column "{options.label_column}", which --label-column names. '
            f"It has {listed(choice.names[number] for number in likely_first)}."
        )
    return labels.own_events(source, choice, rate_hz, breaks, labels.new_names(options))


def _scales(source: Contents, choice: Choice, options: ReadOptions) -> list[float | None]:
    columns = (source.columns[number] for number in choice.channels)
    scales = [units.microvolts_per(units.scaled(options.unit or own.unit, own.factor)) for own in columns]
    unknown = [
        choice.names[number] for number, scale in zip(choice.channels, scales, strict=True) if not scale
    ]
    if unknown and any(scales):
        logger.warning(
            "%s gives no voltage unit for %s. Their values are taken as microvolts.",
            source.name,
            listed(unknown),
        )
    return scales


def _reader(
    source: Contents, columns: Sequence[int], scales: Sequence[float]
) -> Callable[[int, int], NDArray[Any]]:
    dtype = np.float32 if all(source.columns[number].narrow for number in columns) else np.float64
    factors = np.array(scales) if set(scales) != {1.0} else None

    def read(start: int, stop: int) -> NDArray[Any]:
        start, stop = max(start, 0), min(stop, source.samples)
        if stop <= start or not columns:
            return np.empty((max(stop - start, 0), len(columns)), dtype)
        with explained(source.name):
            block = source.read(start, stop, columns)
            return np.ascontiguousarray(block if factors is None else block * factors, dtype)

    return read
