"""CSV, TSV and other text with a row for each sample."""

import dataclasses
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.recordings import roles, timing
from nervelane.pipelines.recordings.contents import Column, Contents, reader_of
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.text import devices
from nervelane.pipelines.recordings.text.table import Field, Table, read_table

logger = logging.getLogger(__name__)

_RATE_IN_TITLE = re.compile(
    r"\b(?:sampl(?:e|ing)[ _]?(?:rate|frequency)|fs)\b"
    r"[\s\"(\[]*(k?hz)?[\s\"=:,;)\]]*(\d+(?:[.,]\d+)?)\s*(k?hz)?",
    re.IGNORECASE,
)
_LEAST_JUDGED_ROWS = 50
_LEAST_LABEL_SAMPLES = 20
"""How long the runs of a column must be, on average, for it to look like labels."""


def read(path: Path, options: ReadOptions) -> Contents:
    table = read_table(path, options.decimal)
    columns = [_column(field) for field in table.fields]
    device = devices.recognise(path.name, table, columns, options)
    columns = device.columns if device else columns
    if device is None or table.dialect.has_header:
        columns = _judged(table.fields, columns, only_text=device is not None)
    rate_hz = options.rate_hz or _declared_rate(table) or (device.rate_hz if device else None)
    breaks: list[int] = []
    times = [field for field, column in zip(table.fields, columns, strict=True) if column.role == "time"]
    if times:
        time = min(times, key=lambda field: field.is_text)
        rate_hz, breaks = timing.rate_and_gaps(*_stamps(time), rate_hz)
        if rate_hz is None and time.error and not time.is_text:
            raise RecordingError(time.error)
        if rate_hz is None:
            raise RecordingError(
                f'The times in column "{time.name or table.fields.index(time)}" of {path.name} don\'t settle '
                "its sampling rate: they have no unit, or don't rise steadily. "
                "Give it in Hz with --rate."
            )
    return Contents(
        name=path.name,
        columns=columns,
        samples=len(table.lines),
        read=reader_of([field.numbers for field in table.fields]),
        rate_hz=rate_hz,
        breaks=breaks,
    )


def _column(field: Field) -> Column:
    narrow = np.array_equal(field.numbers, field.numbers.astype(np.float32), equal_nan=True)
    role = roles.role_of(field.name)
    return Column(
        field.name, role, field.unit, narrow, texts=field.texts, warning=field.warning, error=field.error
    )


def _judged(fields: Sequence[Field], columns: Sequence[Column], only_text: bool) -> list[Column]:
    """Where a name doesn't say what a column is, its values may."""
    judged = list(columns)
    for number, (field, column) in enumerate(zip(fields, columns, strict=True)):
        title = f'Column "{field.name}"' if field.name else f"Column {number}"
        if column.role != "signal" or roles.says_signal(field.name):
            continue
        if field.is_text:
            role: roles.Role = "other" if np.isnan(_dates_s(field)[0]) else "time"
            doubt = (
                f"{title} holds text, so it is left out. If it holds the labels, name it with --label-column."
            )
        elif np.isnan(field.numbers).all():
            role, doubt = "other", f"{title} is empty, so it is left out."
        elif only_text:
            continue
        elif (kind := _looks_like(field.numbers)) == "labels":
            role = "other"
            doubt = (
                f"{title} looks like labels, so it is left out. "
                "Name it with --label-column, or in --channels."
            )
        elif kind is not None:
            role = "time" if kind == "times" else "other"
            doubt = f"{title} looks like {kind}, so it is left out."
        else:
            continue
        judged[number] = dataclasses.replace(column, role=role, doubt=doubt)
    return judged


def _looks_like(values: NDArray[np.float64]) -> str | None:
    values = values[np.isfinite(values)]
    if len(values) < _LEAST_JUDGED_ROWS:
        return None
    steps = np.diff(values)
    whole = bool((values == np.round(values)).all())
    if whole and np.mean(steps == 1) > 0.9:
        return "a counter"
    moves = np.count_nonzero(steps)
    if whole and 0 < moves < len(values) / _LEAST_LABEL_SAMPLES and len(np.unique(values)) <= MOST_CLASSES:
        # A flat channel has a stray value now and then, and a trigger has them on a floor of zero.
        held = np.mean(values != np.median(values)) > 0.02
        return "labels" if held or (np.median(values) == 0 and values.min() == 0) else None
    if moves > 10 and np.count_nonzero(steps < 0) <= moves / 200:
        return "times"
    return None


def _declared_rate(table: Table) -> float | None:
    for field in table.fields:
        if roles.bare(field.name) in roles.RATE_NAMES and np.ptp(field.numbers) == 0:
            return float(field.numbers[0])
    match = _RATE_IN_TITLE.search("\n".join(table.dialect.titles))
    if match is None:
        return None
    if "khz" in match[0].casefold():
        return float(match[2].replace(",", ".")) * 1000
    # 1,000 Hz and 1.000 Hz are a thousand: nothing is sampled at 1 Hz to three decimals.
    return float(re.sub(r"^(\d\d?)[.,](\d{3})$", r"\1\2", match[2]).replace(",", "."))


def _stamps(time: Field) -> tuple[NDArray[np.float64], str]:
    """A time for each row, and their unit if it is known."""
    if time.is_text:
        return _dates_s(time), "s"
    stamps, known = time.numbers, np.flatnonzero(np.isfinite(time.numbers))
    if time.warning and not time.error and len(known):
        logger.warning("%s Their times are taken from the rows around them.", time.warning)
        stamps = np.interp(np.arange(len(stamps)), known, stamps[known])
    return stamps, time.unit or _unit_in_name(time)


def _unit_in_name(field: Field) -> str:
    name = roles.bare(field.name)
    endings = {"ms": "ms", "millis": "ms", "milliseconds": "ms", "micros": "us", "sec": "s", "seconds": "s"}
    return next((unit for ending, unit in endings.items() if name.endswith(ending)), "")


def _dates_s(field: Field) -> NDArray[np.float64]:
    """Seconds since the first row, from ISO dates or times of day; or NaN."""
    texts = [] if field.texts is None else field.texts.tolist()
    if texts and re.match(r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d", texts[0]):
        day = "" if "-" in texts[0][:5] else "2000-01-01T"
        plain = [
            day + re.sub(r"Z$|(?<=:\d\d)[+-]\d\d:?\d\d$|(?<=\d{3})[+-]\d\d:?\d\d$", "", text)
            for text in texts
        ]
        try:
            dates = np.array([text.replace(",", ".") for text in plain], "datetime64[us]")
        except ValueError:
            return np.full(len(field.numbers), np.nan)
        return np.asarray((dates - dates[0]) / np.timedelta64(1, "s"), np.float64)
    return np.full(len(field.numbers), np.nan)
