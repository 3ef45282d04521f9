"""EDF+ and BDF+, written a few records at a time. edfio would hold the whole file in memory twice."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.contents import Event
from nervelane.pipelines.recordings.formats import edf_header
from nervelane.pipelines.recordings.labels import SKIP_TEXT
from nervelane.pipelines.recordings.recording import BLOCK_VALUES, Recording
from nervelane.pipelines.recordings.writers.columns import column_names, read_columns

logger = logging.getLogger(__name__)

_FIELD_WIDTH = 8
_JUDGED_SAMPLES = 512
"""Of each block, to tell how fast a channel changes."""
_COARSE_UV = 0.5
"""A step that is as large as the noise of a good amplifier."""
_COARSE_SHARE = 0.01
"""Of the mean change from one sample to the next, where the unit is unknown."""


def write(recording: Recording, events: Sequence[Event], path: Path) -> None:
    kind, width = ("BDF", 3) if path.suffix.lower() == ".bdf" else ("EDF", 2)
    count, record_s = _record_size(recording, path.name)
    records = -(-recording.samples // count)
    if records * count > recording.samples:
        events = [*events, Event(recording.samples, records * count, SKIP_TEXT)]
    notes = _notes(events, records, count, float(record_s), path.name)
    note_samples = -(-max(map(len, notes)) // width)
    titles = column_names(recording, path.name, edf_header.SIGNAL_FIELDS["label"])
    most = (1 << 8 * width - 1) - 1
    ranges = _ranges(recording, titles, most, path.name)

    spelt = [recording.unit] * len(recording.channels) + ["a.u."] * len(recording.targets)
    signals = [_signal(*each, most, count) for each in zip(titles, spelt, ranges, strict=True)]
    signals.append(_signal(f"{kind} Annotations", "", ("-1", "1"), most, note_samples))
    head = {
        "version": edf_header.BDF_MARK if width == 3 else "0",
        # The standard's way to say that the person and the date are not known.
        "patient": "X X X X",
        "recording": "Startdate X X X X",
        "date": "01.01.85",
        "time": "00.00.00",
        "header_bytes": str(edf_header.BLOCK_BYTES * (len(signals) + 1)),
        "variant": f"{kind}+C",
        "records": str(records),
        "record_s": record_s,
        "signals": str(len(signals)),
    }
    lows, highs = np.array(ranges, np.float64).T
    with path.open("wb") as file:
        file.write(edf_header.header_bytes(head, signals))
        waiting = iter(notes)
        for block in _blocks(recording, count):
            block[~np.isfinite(block)] = 0
            if spare := -len(block) % count:
                block = np.pad(block, ((0, spare), (0, 0)), "edge")
            block -= lows
            block *= (2 * most + 1) / (highs - lows)
            digital = block.round(out=block).clip(0, 2 * most + 1, out=block).astype("<i4") - (most + 1)
            for record in digital.reshape(-1, count, len(titles)):
                file.write(_packed(record.T, width) + next(waiting).ljust(note_samples * width, b"\0"))


def _packed(digital: NDArray[np.int32], width: int) -> bytes:
    if width == 2:
        return digital.astype("<i2", order="C").tobytes()
    wide = np.ascontiguousarray(digital).view(np.uint8).reshape(-1, 4)
    return np.stack([wide[:, 0], wide[:, 1], wide[:, 2]], axis=1).tobytes()


def _signal(title: str, unit: str, physical: tuple[str, str], most: int, count: int) -> dict[str, str]:
    return {
        "label": title,
        "unit": unit,
        "physical_min": physical[0],
        "physical_max": physical[1],
        "digital_min": str(-most - 1),
        "digital_max": str(most),
        "samples": str(count),
    }


def _blocks(recording: Recording, multiple: int) -> Iterator[NDArray[np.float64]]:
    size = max(BLOCK_VALUES // (len(recording.channels) + len(recording.targets)) // multiple, 1) * multiple
    for start in range(0, recording.samples, size):
        yield read_columns(recording, start, min(start + size, recording.samples))


def _record_size(recording: Recording, name: str) -> tuple[int, str]:
    """A record's samples and seconds: as exact a rate as 8 characters allow, and if possible no padding."""
    second = round(recording.rate_hz)
    counts = np.arange(max(second // 20, 1), 2 * second + 1)
    seconds = np.round(counts / recording.rate_hz, _FIELD_WIDTH - 2)
    errors = np.abs(counts / seconds / recording.rate_hz - 1).round(12)
    best = np.lexsort((np.abs(counts - second), recording.samples % counts > 0, errors))[0]
    if errors[best] > 1e-9:
        logger.warning(
            "%s has a rate of %.10g Hz, the nearest that it can state.", name, counts[best] / seconds[best]
        )
    return int(counts[best]), _plain(seconds[best], _FIELD_WIDTH - 2)


def _notes(events: Sequence[Event], records: int, count: int, record_s: float, name: str) -> list[bytes]:
    """Each record's time and annotations. They are spread evenly, as the fullest sizes every record."""
    notes = [f"+{_plain(record * record_s, 6)}\x14\x14\0" for record in range(records)]
    changed = set()
    for number, (start, stop, label, _) in enumerate(events):
        text = re.sub(r"[\x00-\x1f]", " ", label)
        changed |= {text} - {label}
        duration = f"\x15{_plain((stop - start) * record_s / count, 9)}" if stop > start else ""
        notes[number * records // len(events)] += (
            f"+{_plain(start * record_s / count, 9)}{duration}\x14{text}\x14\0"
        )
    if changed:
        logger.warning("%s has spaces for the control characters in %s.", name, listed(sorted(changed)))
    return [note.encode() for note in notes]


def _ranges(recording: Recording, titles: Sequence[str], most: int, name: str) -> list[tuple[str, str]]:
    """Each column's physical range as the header gives it. Warns of what won't survive."""
    lows, highs = np.full(len(titles), np.inf), np.full(len(titles), -np.inf)
    whole, travel, missing = np.ones(len(titles), bool), np.zeros(len(titles)), 0
    for block in _blocks(recording, 1):
        lost = ~np.isfinite(block)
        block[lost] = np.nan
        missing += int(np.count_nonzero(lost))
        lows, highs = np.fmin(lows, np.fmin.reduce(block)), np.fmax(highs, np.fmax.reduce(block))
        if whole.any():
            whole &= ((block == np.round(block)) | lost).all(axis=0)
        moves = np.abs(np.diff(block[:_JUDGED_SAMPLES], axis=0))
        travel += np.nansum(moves, axis=0) * (len(block) / max(len(moves), 1))
    if missing:
        logger.warning(
            "%s can't hold missing values, so %d are written as the value nearest to 0. FIF keeps them.",
            name,
            missing,
        )
    ranges, coarse = [], {}
    for number, title in enumerate(titles):
        low, high = (lows[number], highs[number]) if lows[number] <= highs[number] else (0.0, 0.0)
        if whole[number] and high - low <= 2 * most + 1 and low > -9e6 and high < 8e7:
            low = min(low, max(high - 2 * most - 1, -most - 1))  # A step of exactly 1 loses nothing.
            ranges.append((str(int(low)), str(int(low) + 2 * most + 1)))
            continue
        margin = 0.0 if high > low else 1.0
        ranges.append((_bound(low - margin, -1, title, name), _bound(high + margin, 1, title, name)))
        step = (float(ranges[-1][1]) - float(ranges[-1][0])) / (2 * most + 1)
        in_microvolts = recording.unit == "uV" and number < len(recording.channels)
        if (
            step > (_COARSE_UV if in_microvolts else _COARSE_SHARE * travel[number] / recording.samples)
            and not margin
        ):
            coarse[title] = step
    if coarse:
        logger.warning(
            "%s rounds %s to steps of up to %.3g. FIF keeps every digit.",
            name,
            listed(coarse),
            max(coarse.values()),
        )
    return ranges


def _bound(value: float, outward: int, title: str, name: str) -> str:
    """`value` in 8 characters, rounded away from the data."""
    for digits in range(_FIELD_WIDTH - 2, -1, -1) if abs(value) < 1e9 else ():
        text = _plain(outward * math.ceil(outward * value * 10**digits) / 10**digits, digits)
        if len(text) <= _FIELD_WIDTH:
            return text
    raise RecordingError(
        f'"{title}" reaches {value:g}, which the header of {name} can\'t state. '
        "Check --unit, or export to .fif."
    )


def _plain(number: float, digits: int) -> str:
    return np.format_float_positional(number + 0.0, digits, unique=False, trim="-")
