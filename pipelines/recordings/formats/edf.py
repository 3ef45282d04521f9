"""EDF, EDF+ and BDF, read from disk a few records at a time.

edfio loads a BDF file whole, and MNE resamples mixed rates and closes the gaps of EDF+D. The tests compare
with both.
"""

import bisect
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import devices
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.text import decode
from nervelane.pipelines.recordings.columns import as_device, one_rate
from nervelane.pipelines.recordings.contents import Column, Contents, Event
from nervelane.pipelines.recordings.formats import edf_header
from nervelane.pipelines.recordings.labels import SKIP_TEXT, split_annotations
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import role_of

logger = logging.getLogger(__name__)

_ANNOTATION = re.compile(rb"([+-]\d{1,12}(?:\.\d*)?)(?:\x15(\d{1,12}(?:\.\d*)?))?\x14(.*)", re.DOTALL)
_LARGE_RECORD_BYTES = 1 << 16


class _File:
    """Where each signal lies in a record, and how its integers become physical values."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.head, self.signals = edf_header.read_header(file)
        self.width = 3 if self.head["version"] == edf_header.BDF_MARK else 2
        self.counts = [int(signal["samples"]) for signal in self.signals]
        self.record_s = _number(self.head["record_s"])
        if min(self.counts) < 1:
            raise ValueError(f"its header gives a signal {min(self.counts)} samples in each record")
        self.offsets = [0, *accumulate(count * self.width for count in self.counts)]
        self.start = edf_header.BLOCK_BYTES * (len(self.signals) + 1)
        self.records, spare = divmod(path.stat().st_size - self.start, self.offsets[-1])
        declared = int(self.head["records"])
        if not self.records:
            raise RecordingError(f"{path.name} is cut off before the end of its first record.")
        if declared > self.records or spare:
            logger.warning("%s is cut off. Its first %g s are read.", path.name, self.records * self.record_s)
        elif declared < self.records and declared != -1:
            logger.warning(
                "%s holds %d records, though its header says %d. All are read.",
                path.name,
                self.records,
                declared,
            )

    def calibration(self, signal: int) -> tuple[float, float] | None:
        """The gain and the offset, unless the ranges in the header give none."""
        low, high, least, most = (
            _number(self.signals[signal][field])
            for field in ("physical_min", "physical_max", "digital_min", "digital_max")
        )
        if low == high or least == most or not np.isfinite([low, high, least, most]).all():
            return None
        gain = (high - low) / (most - least)
        return gain, low - least * gain

    def stretch(self, first: int, last: int, signals: Sequence[int]) -> tuple[NDArray[np.uint8], int]:
        """(records, bytes) that hold these signals, and where in a record those bytes start."""
        size, low, high = self.offsets[-1], self.offsets[min(signals)], self.offsets[max(signals) + 1]
        with self.path.open("rb", buffering=0) as file:
            if size < _LARGE_RECORD_BYTES or 2 * (high - low) > size:
                file.seek(self.start + first * size)
                return np.fromfile(file, np.uint8, (last - first) * size).reshape(last - first, size), 0
            rows = np.empty((last - first, high - low), np.uint8)
            for record in range(first, last):
                file.seek(self.start + record * size + low)
                rows[record - first] = np.frombuffer(file.read(high - low), np.uint8)
            return rows, low

    def digital(self, start: int, stop: int, signals: Sequence[int], count: int) -> NDArray[np.int32]:
        """(signals, samples) at `count` samples in a record. A slower signal holds its values."""
        first, last = start // count, -(-stop // count)
        rows, low = self.stretch(first, last, signals)
        block = np.empty((len(signals), stop - start), np.int32)
        for place, signal in enumerate(signals):
            raw = rows[:, self.offsets[signal] - low : self.offsets[signal + 1] - low]
            values: NDArray[Any] = raw.view("<i2") if self.width == 2 else _int24(raw)
            if self.counts[signal] != count:
                values = values[:, np.arange(count) * self.counts[signal] // count]
            block[place] = values.reshape(-1)[start - first * count : stop - first * count]
        return block

    def annotation_bytes(self, signals: Sequence[int]) -> Iterator[bytes]:
        """Those of each record."""
        step = max((1 << 22) // self.offsets[-1], 1)
        for first in range(0, self.records if signals else 0, step):
            rows, low = self.stretch(first, min(first + step, self.records), signals)
            for row in rows:
                yield b"\0".join(
                    row[self.offsets[s] - low : self.offsets[s + 1] - low].tobytes() for s in signals
                )


def read(path: Path, options: ReadOptions) -> Contents:
    file = _File(path)
    labels = [signal["label"] for signal in file.signals]
    signals = [number for number, label in enumerate(labels) if label not in edf_header.ANNOTATION_LABELS]
    if not signals:
        raise RecordingError(f"{path.name} holds annotations, but no signal.")
    if not 0 < file.record_s < np.inf:
        raise ValueError(f"its header gives records of {file.record_s:g} s")
    columns = [_column(file, signal) for signal in signals]
    columns = as_device(columns, devices.recognise("", [column.name for column in columns]))
    rates_hz = [round(file.counts[signal] / file.record_s, 9) for signal in signals]
    leader = one_rate(path.name, columns, rates_hz, options)
    count, rate_hz = file.counts[signals[leader]], rates_hz[leader]
    gains, offsets = np.array([file.calibration(signal) or (1.0, 0.0) for signal in signals]).T
    status = [n for n, column in enumerate(columns) if file.width == 3 and column.name.casefold() == "status"]

    def read_block(start: int, stop: int, wanted: Sequence[int]) -> NDArray[Any]:
        digital = file.digital(start, stop, [signals[number] for number in wanted], count)
        block: NDArray[np.float64] = digital * gains[wanted, None]
        block += offsets[wanted, None]
        for place, number in enumerate(wanted):
            if number in status:  # Above its 16 trigger lines, BioSemi keeps the state of the amplifier.
                block[place] = digital[place] & 0xFFFF
            elif columns[number].role in ("trigger", "label") and gains[number] < 0.5:
                block[place] = np.round(block[place])  # Codes, stored on a finer scale than they need.
        return block.T

    annotations, gaps = _annotations(file, [n for n in range(len(labels)) if n not in signals], count)
    samples = file.records * count
    padding = [
        e.start for e in annotations if e.label == SKIP_TEXT and samples - count < e.start < samples <= e.stop
    ]
    events, breaks = split_annotations(path.name, annotations)
    return Contents(
        name=path.name,
        columns=columns,
        samples=min([samples, *padding]),
        read=read_block,
        rate_hz=rate_hz,
        events=events,
        breaks=[*gaps, *breaks],
    )


def _column(file: _File, signal: int) -> Column:
    label, calibration = file.signals[signal]["label"], file.calibration(signal)
    unit = file.signals[signal]["unit"] if calibration else ""
    gain, offset = calibration or (1.0, 0.0)
    return Column(label, role_of(label), unit, narrow=file.width == 2 and abs(offset) < abs(gain) * (1 << 17))


def _annotations(file: _File, signals: Sequence[int], count: int) -> tuple[list[Event], list[int]]:
    """The annotations, and the samples that come after a gap between records."""
    rate_hz = count / file.record_s
    found: list[tuple[float, float, str]] = []
    # The time and the sample at which each continuous stretch starts.
    starts_s, starts = [0.0], [0]
    damaged = 0
    for record, raw in enumerate(file.annotation_bytes(signals)):
        for place, entry in enumerate(filter(None, raw.rstrip(b"\0").split(b"\0"))):
            match = _ANNOTATION.fullmatch(entry)
            if match is None:
                damaged += 1
                continue
            onset_s, texts = float(match[1]), match[3].split(b"\x14")
            if place == 0 and not texts[0]:  # A record's first entry gives its own time.
                late_s = onset_s - starts_s[-1] - (record * count - starts[-1]) / rate_hz
                if record == 0:
                    starts_s[0] = onset_s
                elif file.head["variant"].startswith(("EDF+D", "BDF+D")) and late_s * rate_hz > 1:
                    starts_s.append(onset_s)
                    starts.append(record * count)
            found += [(onset_s, float(match[2] or 0), decode(text)) for text in texts if text]
    if damaged:
        logger.warning("%s has %d damaged annotations, which are left out.", file.path.name, damaged)

    def sample_at(seconds: float) -> int:
        index = max(bisect.bisect_right(starts_s, seconds) - 1, 0)
        sample = starts[index] + round((seconds - starts_s[index]) * rate_hz)
        return min(sample, starts[index + 1]) if index + 1 < len(starts) else sample

    return [
        Event(sample_at(onset), sample_at(onset + length), text) for onset, length, text in found
    ], starts[1:]


def _int24(raw: NDArray[np.uint8]) -> NDArray[np.int32]:
    wide = raw[:, 2::3].view(np.int8).astype(np.int32) << 16
    wide |= raw[:, 1::3].astype(np.int32) << 8
    wide |= raw[:, 0::3]
    return wide


def _number(text: str) -> float:
    return float(text.replace(",", "."))
