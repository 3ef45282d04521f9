"""CSV, TSV and other text with a row for each sample."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nervelane.pipelines.channels import names, units
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings import roles
from nervelane.pipelines.recordings.columns import choose, one_rate
from nervelane.pipelines.recordings.contents import Column, Contents, Event, reader_of
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.text import clocks, extra_rows, hexadecimal, meaning
from nervelane.pipelines.recordings.text.table import Field, Table, read_tables

logger = logging.getLogger(__name__)


def read(path: Path, options: ReadOptions) -> Contents:
    table = hexadecimal.read_table(path) or _chosen(read_tables(path, options.decimal), options)
    table = extra_rows.without_counts(table)
    columns, device = meaning.columns_of(table, options)
    given_hz = options.rate_hz
    if rates_hz := clocks.own_rates(table, columns):
        rate_hz = rates_hz[one_rate(path.name, columns, rates_hz, options)]
        table, given_hz = _at_one_rate(table, columns, rates_hz, rate_hz, options), given_hz or rate_hz
        # The times of a slower sensor now repeat.
        columns = [
            dataclasses.replace(column, role="other") if column.role == "time" and own != rate_hz else column
            for column, own in zip(columns, rates_hz, strict=True)
        ]
    table = extra_rows.without_events(table, columns)
    clock = clocks.clock(table, columns, device, given_hz)
    places = np.searchsorted(table.lines, [line for line, _ in table.notes]).tolist()
    events = [Event(at, at, text) for at, (_, text) in zip(places, table.notes, strict=True)]
    if clock.rate_hz and (dated := extra_rows.dated_events(table, clock.rate_hz, clock.start_s)):
        events += dated[0]
        columns[dated[1]] = dataclasses.replace(columns[dated[1]], role="other")
    return Contents(
        name=path.name,
        columns=[_filled(table, *pair) for pair in zip(table.fields, columns, strict=True)],
        samples=len(table.lines),
        read=reader_of([field.numbers for field in table.fields]),
        rate_hz=clock.rate_hz,
        events=events,
        breaks=clock.breaks,
    )


def _chosen(tables: Sequence[Table], options: ReadOptions) -> Table:
    """The one with the channels that the user named, or with voltages, or the longest."""
    wanted = set(map(names.key, options.channels or ()))

    def merit(table: Table) -> tuple[bool, bool, bool, int]:
        signal = [field.heading for field in table.fields if roles.role_of(field.name) == "signal"]
        return (
            any(names.key(field.name) in wanted for field in table.fields),
            any(units.microvolts_per(heading.unit) for heading in signal),
            any(not units.is_foreign(heading.unit) for heading in signal),
            len(table.lines),
        )

    best = max(tables, key=merit)
    if others := [int(table.lines[0]) for table in tables if table is not best]:
        logger.warning(
            "%s has several tables. The one from line %d is read, and not the one from line %s. "
            "To choose another, name its --channels.",
            best.file_name,
            best.lines[0],
            listed(others),
        )
    return best


def _at_one_rate(
    table: Table, columns: Sequence[Column], rates_hz: Sequence[float], rate_hz: float, options: ReadOptions
) -> Table:
    """As long as the chosen channels are. A column of another rate holds its values, or skips some."""
    lengths = [
        min(field.heading.samples or np.inf, np.flatnonzero(~field.empty).max(initial=0) + 1)
        for field in table.fields
    ]
    channels = choose(table.file_name, columns, options).channels
    samples = int(min(lengths[place] for place in channels))
    longest = max(lengths[place] for place in channels)
    # Sensors stop within a packet of each other. One that stopped sooner is missing from then on.
    samples = samples if longest - samples < rate_hz / 10 else int(longest)
    rows = np.arange(samples)
    fields = [
        field.at(rows if own == rate_hz else np.minimum(rows * own / rate_hz, length - 1).astype(int))
        for field, own, length in zip(table.fields, rates_hz, lengths, strict=True)
    ]
    return dataclasses.replace(table, fields=fields, lines=table.lines[:samples])


def _filled(table: Table, field: Field, column: Column) -> Column:
    def fits(values: np.ndarray) -> bool:
        return bool(np.isnan(values[values != values.astype(np.float32)]).all())

    narrow = fits(field.numbers[:1000]) and fits(field.numbers)
    return dataclasses.replace(
        column, narrow=narrow, texts=field.texts, warning=table.warning(field), error=field.error
    )
