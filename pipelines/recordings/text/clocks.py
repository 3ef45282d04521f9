"""The rate and the gaps of a table, which may have a rate and a column of times for each sensor."""

import logging
import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import names
from nervelane.pipelines.channels.devices import Device
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings import roles, timing
from nervelane.pipelines.recordings.contents import Column
from nervelane.pipelines.recordings.text import titles
from nervelane.pipelines.recordings.text.table import Field, Table

logger = logging.getLogger(__name__)

_GLANCE_ROWS = 1000
_SAME_RATE = 0.01
_RATE_ALARM = 0.2
_DAY_S = 86_400
_ZONE = re.compile(r"Z$|(?<=:\d\d)[+-]\d\d:?\d\d$|(?<=\d{3})[+-]\d\d:?\d\d$", re.MULTILINE)
_DATE = re.compile(r"^(?:[\d./-]{6,10}[T ]+)?(\d\d?):(\d\d:\d\d(?:[.,]\d+)?).*$", re.MULTILINE)


class Clock(NamedTuple):
    rate_hz: float | None
    breaks: list[int]
    start_s: float = 0.0
    """The first row's time, as the file counts."""


def rises(field: Field) -> bool:
    """Whether its first rows could be times."""
    stamps = _stamps(field.at(slice(_GLANCE_ROWS)))
    steps = np.diff(stamps[np.isfinite(stamps)])
    return bool(np.count_nonzero(steps > 0) > 10 * np.count_nonzero(steps < 0))


def own_rates(table: Table, columns: Sequence[Column]) -> list[float] | None:
    """Each column's rate, if the columns fill their rows at different rates."""
    rates_hz = [field.heading.rate_hz for field in table.fields]
    times = [place for place, column in enumerate(columns) if column.role == "time"]
    if times and times[0] == 0 and not all(rate or n in times for n, rate in enumerate(rates_hz)):
        # A column of times is followed by those that it times.
        for place in (n for n in times if len(times) > 1 and n + 1 not in (*times, len(columns))):
            stamps = _stamps(table.fields[place])
            stamps = stamps[: int(np.argmax(np.nan_to_num(stamps, nan=-np.inf))) + 1]
            measured_hz = timing.rate_and_gaps(stamps, _unit(table.fields[place], columns[place]), None)[0]
            stop = next((n for n in times if n > place), len(columns))
            rates_hz[place + 1 : stop] = [rate or measured_hz for rate in rates_hz[place + 1 : stop]]
    for place in reversed(times):
        rates_hz[place] = rates_hz[min(place + 1, len(columns) - 1)]
    distinct: list[float] = []
    for rate_hz in filter(None, rates_hz):
        distinct += [] if any(abs(rate_hz / other - 1) < _SAME_RATE for other in distinct) else [rate_hz]
    if len(distinct) < 2 or len(times) == 1:
        return None
    return [min(distinct, key=lambda other: abs(other - (rate or max(distinct)))) for rate in rates_hz]


def clock(table: Table, columns: Sequence[Column], device: Device | None, given_hz: float | None) -> Clock:
    """Of a table whose columns have one rate."""
    times = [(f, c) for f, c in zip(table.fields, columns, strict=True) if c.role == "time"]
    stated_hz = given_hz or _stated_rate(table, columns, device)
    joins = np.searchsorted(table.lines, table.joins, "right").tolist()
    if not times:
        return Clock(stated_hz or (device.rate_near(None) if device else None), joins)
    field, column = min(times, key=lambda time: (not rises(time[0]), time[0].is_text))
    stamps, unit = _stamps(field), _unit(field, column)
    if len(endless := table.lines[np.isinf(stamps)]):
        raise RecordingError(f"{table.file_name}, line {endless[0]}: the time is infinite.")
    if not field.error and (warning := table.warning(field)) and np.isfinite(stamps).any():
        logger.warning("%s Their times are taken from the rows around them.", warning)
        known = np.flatnonzero(np.isfinite(stamps))
        stamps = np.interp(np.arange(len(stamps)), known, stamps[known])
    rate_hz, breaks = timing.rate_and_gaps(stamps, unit, stated_hz)
    if device is not None and stated_hz is None:
        rate_hz = device.rate_near(rate_hz) or rate_hz
    if rate_hz is None and field.error and not field.is_text:
        raise RecordingError(field.error)
    if rate_hz is None:
        raise RecordingError(
            f'The times in column "{field.name or table.fields.index(field)}" of {table.file_name} don\'t '
            "settle its sampling rate: they have no unit, or don't rise steadily. Give it in Hz with --rate."
        )
    if stated_hz and not given_hz and timing.seconds_per(unit):
        measured_hz = timing.rate_and_gaps(stamps[: 100 * _GLANCE_ROWS], unit, None)[0] or stated_hz
        if abs(measured_hz / stated_hz - 1) > _RATE_ALARM:
            logger.warning(
                "%s states %g Hz, but its times show %.4g Hz. If they are right, give that with --rate.",
                table.file_name,
                stated_hz,
                measured_hz,
            )
    return Clock(rate_hz, breaks, float(np.nan_to_num(stamps[0])) * (timing.seconds_per(unit) or 1.0))


def _stated_rate(table: Table, columns: Sequence[Column], device: Device | None) -> float | None:
    for field in table.fields:
        if (
            roles.bare(field.name) in roles.RATE_NAMES
            and np.nanmax(field.numbers, initial=0) == field.numbers[0]
        ):
            return float(field.numbers[0])
    headed = [
        (column.role != "time", field.heading.rate_hz)
        for field, column in zip(table.fields, columns, strict=True)
        if column.role in ("time", "signal")
    ]
    own_hz = {rate_hz for is_signal, rate_hz in headed if is_signal}
    if timed_hz := next((rate_hz for is_signal, rate_hz in headed if rate_hz and not is_signal), None):
        return timed_hz
    if len(own_hz) == 1 and None not in own_hz:
        return own_hz.pop()
    if (
        device
        and device.rate_pattern
        and (match := re.search(device.rate_pattern, "\n".join(table.titles), re.M))
    ):
        return float(match[1])
    return titles.rate_hz(table.titles, is_timed=any(column.role == "time" for column in columns))


def _unit(field: Field, column: Column) -> str:
    """Of a column of times, if it is known."""
    if field.is_text:
        return "s"
    spelt = (column.unit, roles.bare(field.name), *names.words(field.name)[::-1], *_ending(field.name))
    return next((unit for unit in spelt if timing.seconds_per(unit)), "")


def _ending(name: str) -> list[str]:
    return re.findall(r"(?:m|milli|micro)?sec(?:onds)?$|(?<=e)ms$|millis$|micros$", roles.bare(name))


def _stamps(field: Field) -> NDArray[np.float64]:
    return _dates_s(field) if field.is_text else field.numbers


def _dates_s(field: Field) -> NDArray[np.float64]:
    """Seconds since the first row; or NaN. Of a date that isn't ISO's, only the time of day counts."""
    texts = [] if field.texts is None else field.texts.tolist()
    nothing = np.full(len(field.numbers), np.nan)
    if not texts or not _DATE.fullmatch(texts[0]):
        return nothing
    is_iso = re.match(r"\d{4}-\d\d-\d\d[T ]\d\d", texts[0]) is not None
    whole = "\n".join(texts).replace(",", ".")
    whole = _ZONE.sub("", whole) if _ZONE.search(texts[0]) else whole
    if not is_iso:
        whole = _DATE.sub(lambda match: f"2000-01-01T{match[1]:0>2}:{match[2]}", whole)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a zone that only some have, and that it applies.
            dates = np.array(whole.split("\n"), "datetime64[us]")
    except ValueError:
        return nothing
    seconds = np.asarray((dates - dates[0]) / np.timedelta64(1, "s"), np.float64)
    if len(seconds) != len(texts):
        return nothing
    # A clock of 12 hours starts anew at noon too.
    return seconds if is_iso else np.unwrap(seconds, period=_DAY_S / 2)
