"""What each column of a table is: by its heading, by the device that wrote it, or by its values."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import devices, names
from nervelane.pipelines.channels.devices import Device
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.recordings import roles, timing
from nervelane.pipelines.recordings.columns import as_device
from nervelane.pipelines.recordings.contents import Column
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.text import clocks
from nervelane.pipelines.recordings.text.table import Field, Table

_LEAST_JUDGED_ROWS = 50
_GLANCE_ROWS = 4096
_LEAST_LABEL_SAMPLES = 20
"""How long the runs of a column must be, on average, for it to look like labels."""


def columns_of(table: Table, options: ReadOptions) -> tuple[list[Column], Device | None]:
    """A column for each field, without its values."""
    columns = [Column(f.name, _role(f), f.heading.unit, group=f.heading.alias) for f in table.fields]
    titles = [column.name for column in columns]
    counters = [] if table.has_header else [n for n, f in enumerate(table.fields) if _counts(f.numbers)]
    device = devices.recognise("\n".join(table.titles), titles, options.rate_hz, counters)
    if not table.has_header:
        if device is None and _is_brainflows(table):
            return _brainflow(table, columns, options)
        if device is not None and device.counter is None:
            return as_device(_counter_and_channels(table, columns), device), device
    return _judged(table.fields, as_device(columns, device), only_text=device is not None), device


def _role(field: Field) -> roles.Role:
    role = roles.role_of(field.name)
    is_stamp = timing.seconds_per(field.heading.unit) or "timestamp" in names.words(field.name)
    if role in ("signal", "other") and is_stamp and clocks.rises(field):
        return "time"
    return "other" if role == "signal" and not field.heading.is_signal else role


def _with_roles(columns: Sequence[Column], signal: range) -> list[Column]:
    return [dataclasses.replace(c, role="signal" if n in signal else "other") for n, c in enumerate(columns)]


def _counter_and_channels(table: Table, columns: Sequence[Column]) -> list[Column]:
    """The OpenBCI GUI before version 5: a counter, the channels, and then motion and time."""
    declared = re.search(r"Number of channels\s*=\s*(\d+)", "\n".join(table.titles), re.IGNORECASE)
    numeric = [f for f in table.fields[1:] if not f.is_text and not timing.unix_unit_s(f.numbers[0])]
    count = int(declared[1]) if declared else next((n for n in (16, 8, 4) if n <= len(numeric)), len(numeric))
    found = _with_roles(columns, range(1, count + 1))
    found[0] = dataclasses.replace(found[0], name="Sample Index", role="counter")
    if timing.unix_unit_s(table.fields[-1].numbers[0]):
        found[-1] = dataclasses.replace(found[-1], name="Timestamp", role="time")
    return found


def _is_brainflows(table: Table) -> bool:
    """Its rows end in a Unix time and a marker."""
    if len(table.fields) < 4:
        return False
    stamps = table.fields[-2].numbers
    return timing.unix_unit_s(float(stamps[0])) == 1.0 and bool(np.ptp(stamps) < 1e6)


def _brainflow(table: Table, columns: Sequence[Column], options: ReadOptions) -> tuple[list[Column], Device]:
    rate_hz = options.rate_hz or timing.rate_and_gaps(table.fields[-2].numbers, "s", None)[0] or 0.0
    device = devices.recognise(devices.BRAINFLOW, [""] * len(columns), rate_hz)
    if device is None and not options.channels:
        raise RecordingError(
            f"{table.file_name} looks like a BrainFlow file, with {len(columns)} columns at about "
            f"{rate_hz:.0f} Hz, which doesn't tell the board. "
            "Give its signal's columns with --channels, such as 1-8, and its --rate."
        )
    device = device or Device("A BrainFlow board", unit="uV")
    found = as_device(_with_roles(columns, range(0)), device)
    found[-2] = dataclasses.replace(found[-2], name="timestamp", role="time", unit="s")
    found[-1] = dataclasses.replace(found[-1], name="marker", role="trigger", unit="")
    return found, device


def _judged(fields: Sequence[Field], columns: Sequence[Column], only_text: bool) -> list[Column]:
    """Where a name doesn't say what a column is, its values may."""
    judged = list(columns)
    for number, (field, column) in enumerate(zip(fields, columns, strict=True)):
        title = f'Column "{field.name}"' if field.name else f"Column {number}"
        if column.role != "signal" or roles.says_signal(field.name):
            continue
        role: roles.Role = "other"
        if field.is_text and clocks.rises(field):
            role, doubt = "time", ""
        elif field.is_text:
            doubt = (
                f"{title} holds text, so it is left out. If it holds the labels, name it with --label-column."
            )
        elif np.isnan(field.numbers).all():
            doubt = f"{title} is empty, so it is left out."
        elif only_text and not _counts(field.numbers):
            continue
        elif (kind := _looks_like(field.numbers)) == "label":
            doubt = (
                f"{title} looks like labels, so it is left out. "
                "Name it with --label-column, or in --channels."
            )
        elif kind is not None:
            role, doubt = (
                kind,
                f"{title} looks like {'times' if kind == 'time' else 'a counter'}, so it is left out.",
            )
        else:
            continue
        judged[number] = dataclasses.replace(column, role=role, doubt=doubt)
    return judged


def _counts(values: NDArray[np.float64]) -> bool:
    return len(values) >= _LEAST_JUDGED_ROWS and bool(np.mean(np.diff(values[:_GLANCE_ROWS]) == 1) > 0.9)


def _looks_like(values: NDArray[np.float64]) -> roles.Role | None:
    if np.count_nonzero(np.diff(values[:_GLANCE_ROWS]) < 0) > _GLANCE_ROWS / 8:
        return None
    values = values[np.isfinite(values)]
    if len(values) < _LEAST_JUDGED_ROWS:
        return None
    steps = np.diff(values)
    whole = bool((values == np.round(values)).all())
    if whole and _counts(values):
        return "counter"
    moves = np.count_nonzero(steps)
    if whole and 0 < moves < len(values) / _LEAST_LABEL_SAMPLES and len(np.unique(values)) <= MOST_CLASSES:
        # A flat channel has a stray value now and then, and a trigger has them on a floor of zero.
        held = np.mean(values != np.median(values)) > 0.02
        return "label" if held or (np.median(values) == 0 and values.min() == 0) else None
    if moves > 10 and np.count_nonzero(steps < 0) <= moves / 200:
        return "time"
    return None
