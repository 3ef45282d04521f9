"""Rows of a table that are no samples: counts under the header, and events by themselves."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from nervelane.pipelines.recordings.contents import Column, Event
from nervelane.pipelines.recordings.labels import label_text
from nervelane.pipelines.recordings.roles import bare
from nervelane.pipelines.recordings.text.table import Field, Table

_LEAST_ROWS = 10


def without_counts(table: Table) -> Table:
    """A first row that says how many samples each column has is told from a sample by more than chance."""
    firsts = np.array([field.numbers[0] for field in table.fields])
    filled = [field for field, first in zip(table.fields, firsts, strict=True) if np.isfinite(first)]
    counts = firsts[np.isfinite(firsts)]
    if not table.has_header or not len(counts) or counts.min() < _LEAST_ROWS or np.any(counts % 1):
        return table
    signs = (
        counts.max() == len(table.lines) - 1,
        len(counts) > 1 and np.ptp(counts) == 0,
        len(filled) < len(firsts) and bool(table.fields[0].empty[0]),
        all(np.mean(field.numbers[1:100] % 1 > 0) > 0.5 for field in filled),
        all(field.heading.alias for field in filled),
    )
    return table.at(slice(1, None)) if sum(map(bool, signs)) >= 2 + (not signs[0]) else table


def without_events(table: Table, columns: Sequence[Column]) -> Table:
    """An event in a row of its own goes to the sample after it."""
    pairs = list(zip(table.fields, columns, strict=True))
    carriers = [f for f, c in pairs if c.role == "trigger" or (c.role == "other" and _is_sparse_text(f))]
    signal = [field for field, column in pairs if column.role == "signal"]
    if not carriers or not signal:
        return table
    rows = np.flatnonzero(signal[0].empty)
    for field in signal[1:]:
        rows = rows[field.at(rows).empty]
    marks = [~part.empty & (part.numbers != 0) for part in (field.at(rows) for field in carriers)]
    dropped = rows[np.any(marks, axis=0)]
    if len(dropped) in (0, len(table.lines)):
        return table
    kept = np.delete(np.arange(len(table.lines)), dropped)
    found, notes = table.at(kept), list(table.notes)
    for field, marked in zip(carriers, marks, strict=True):
        shorter = found.fields[table.fields.index(field)]
        for row in rows[marked]:
            at = min(int(np.searchsorted(kept, row)), len(kept) - 1)
            text = label_text(field.numbers[row] if field.texts is None else field.texts[row])
            if not shorter.at([at]).empty[0] and shorter.numbers[at] != 0:
                notes.append((int(table.lines[row]), text))
                continue
            shorter.numbers[at] = field.numbers[row]
            if shorter.texts is not None:
                shorter.texts[at] = text
    return dataclasses.replace(found, notes=notes)


def _is_sparse_text(field: Field) -> bool:
    return field.is_text and bool(field.at(slice(1000)).empty.mean() > 0.5)


def dated_events(table: Table, rate_hz: float, start_s: float) -> tuple[list[Event], int] | None:
    """Events that each have their own time, several to a cell; and the column of their codes."""
    places = {bare(field.name): place for place, field in enumerate(table.fields)}
    if not {"eventid", "eventdate", "eventduration"} <= set(places):
        return None
    fields = [table.fields[places[name]] for name in ("eventid", "eventdate", "eventduration")]
    events = []
    for row in np.flatnonzero(~fields[0].empty):
        cells = [label_text(f.numbers[row] if f.texts is None else f.texts[row]).split(":") for f in fields]
        for code, date, duration in zip(*cells, strict=True):
            onset_s = float(date) - start_s
            events.append(
                Event(round(onset_s * rate_hz), round((onset_s + float(duration or 0)) * rate_hz), code)
            )
    return events, places["eventid"]
