"""The text files of the OpenBCI GUI, BrainFlow and the Muse, whose layouts say more than their headers."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings import timing
from nervelane.pipelines.recordings.contents import Column
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import bare
from nervelane.pipelines.recordings.text.table import Table

BRAINFLOW_BOARDS = {
    (7, 256.0): range(1, 5),  # Muse 2016
    (8, 256.0): range(1, 5),  # Muse 2 and S
    (7, 250.0): range(1, 5),  # Enophone
    (8, 250.0): range(1, 5),  # Explore 4
    (11, 500.0): range(1, 9),  # gForcePro
    (15, 200.0): range(1, 5),  # Ganglion
    (19, 250.0): range(8),  # Unicorn
    (24, 250.0): range(1, 9),  # Cyton
    (24, 1000.0): range(1, 9),  # Cyton with Wi-Fi
    (32, 125.0): range(1, 17),  # Cyton and Daisy
    (32, 250.0): range(1, 17),  # The synthetic board
    (32, 1000.0): range(1, 17),  # Cyton and Daisy with Wi-Fi
    (35, 512.0): range(1, 33),  # FreeEEG32
}
"""The signal's columns, by the count of columns and the rate. A BrainFlow file doesn't name its board."""

_MUSE_CHANNELS = {"tp9", "af7", "af8", "tp10"}
_MUSE_RATE_HZ = 256.0
_RATE_SLACK = 0.1


class Device(NamedTuple):
    columns: list[Column]
    rate_hz: float | None = None


def recognise(name: str, table: Table, columns: Sequence[Column], options: ReadOptions) -> Device | None:
    """`columns` as this device means them, if a known one wrote the table."""
    if any(re.match(r'"?%\s*(OpenBCI|OBCI)', title) for title in table.dialect.titles):
        return Device(_openbci(table, columns))
    if not table.dialect.has_header:
        return _brainflow(name, table, columns, options)
    titles = [bare(column.name) for column in columns]
    if {"timestamps", *_MUSE_CHANNELS} <= set(titles):
        stamps = table.fields[titles.index("timestamps")].numbers
        measured_hz, _ = timing.rate_and_gaps(stamps, "s", None)
        usual = measured_hz is None or abs(measured_hz / _MUSE_RATE_HZ - 1) < _RATE_SLACK
        return Device(_in_microvolts(columns), _MUSE_RATE_HZ if usual else None)
    return None


def _in_microvolts(columns: Sequence[Column]) -> list[Column]:
    return [dataclasses.replace(c, unit=c.unit or "uV") if c.role == "signal" else c for c in columns]


def _with_signal(columns: Sequence[Column], signal: range) -> list[Column]:
    return [
        dataclasses.replace(column, role="signal", unit="uV")
        if number in signal
        else dataclasses.replace(column, role="other", unit="uV")
        for number, column in enumerate(columns)
    ]


def _openbci(table: Table, columns: Sequence[Column]) -> list[Column]:
    if table.dialect.has_header:
        return _in_microvolts(columns)
    # Before version 5 there was no header: a counter, the channels, and then motion and time.
    declared = re.search(r"Number of channels\s*=\s*(\d+)", "\n".join(table.dialect.titles), re.IGNORECASE)
    numeric = [f for f in table.fields[1:] if not f.is_text and not timing.unix_unit_s(f.numbers[0])]
    count = int(declared[1]) if declared else next((n for n in (16, 8, 4) if n <= len(numeric)), len(numeric))
    found = _with_signal(columns, range(1, count + 1))
    found[0] = dataclasses.replace(found[0], name="Sample Index", role="counter")
    if timing.unix_unit_s(table.fields[-1].numbers[0]):
        found[-1] = dataclasses.replace(found[-1], name="Timestamp", role="time")
    return found


def _brainflow(name: str, table: Table, columns: Sequence[Column], options: ReadOptions) -> Device | None:
    """Its rows end in a Unix time and a marker."""
    if len(columns) < 4 or timing.unix_unit_s(float(table.fields[-2].numbers[0])) != 1.0:
        return None
    stamps = table.fields[-2].numbers
    if not np.ptp(stamps) < 1e6:
        return None
    rate_hz = options.rate_hz or timing.rate_and_gaps(stamps, "s", None)[0] or 0.0
    rates_hz = [rate for width, rate in BRAINFLOW_BOARDS if width == len(columns)]
    nearest_hz = min(rates_hz, key=lambda rate: abs(rate - rate_hz), default=None)
    if nearest_hz is not None and abs(rate_hz / nearest_hz - 1) < _RATE_SLACK:
        found = _with_signal(columns, BRAINFLOW_BOARDS[len(columns), nearest_hz])
    elif options.channels:
        found, nearest_hz = _with_signal(columns, range(0)), None
    else:
        raise RecordingError(
            f"{name} looks like a BrainFlow file, with {len(columns)} columns at about "
            f"{rate_hz:.0f} Hz, which "
            "doesn't tell the board. Give its signal's columns with --channels, such as 1-8, and its --rate."
        )
    found[-2] = dataclasses.replace(found[-2], name="timestamp", role="time", unit="s")
    found[-1] = dataclasses.replace(found[-1], name="marker", role="trigger", unit="")
    return Device(found, nearest_hz)
