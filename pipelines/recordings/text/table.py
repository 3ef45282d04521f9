"""A text file as columns of numbers and text. No cell is dropped or moved without a word."""

import logging
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.common.text import open_text
from nervelane.pipelines.recordings.labels import label_text
from nervelane.pipelines.recordings.text import numbers
from nervelane.pipelines.recordings.text.dialect import COMMENT_MARKS, Dialect, find_layout, split

logger = logging.getLogger(__name__)

_HEAD_LINES = 300
_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt"})
_BATCH_CELLS = 1 << 17


class NoRowsError(RecordingError):
    """A text file has at most a header."""


@dataclass(frozen=True, eq=False)
class Field:
    """One column."""

    name: str
    unit: str
    numbers: NDArray[np.float64]
    """NaN where a cell is empty or holds text."""
    texts: NDArray[Any] | None
    """Every cell as text, if any holds text."""
    is_text: bool
    """Whether more cells hold text than numbers."""
    warning: str
    """Where its empty cells are."""
    error: str
    """Where its first cell of text is."""


@dataclass(frozen=True, eq=False)
class Table:
    dialect: Dialect
    fields: list[Field]
    lines: Sequence[int]
    """Each row's line in the file, counted from 1."""


def read_table(path: Path, decimal: str | None) -> Table:
    """`decimal` is the decimal mark, if the user gave it."""
    with open_text(path) as file:
        head = list(islice(file, _HEAD_LINES))
        try:
            dialect = find_layout(head, decimal)
        except numbers.AmbiguousMarkError as error:
            raise RecordingError(
                f'{path.name} has lines such as "{error.args[0]}", which could be one number or two. '
                'Give the decimal mark with --decimal "," or --decimal ".".'
            ) from None
        if dialect is None:
            where = f" in its first {_HEAD_LINES} lines" if len(head) == _HEAD_LINES else ""
            raise NoRowsError(
                f"{path.name} has no rows of numbers{where}. "
                "It needs a row for each sample, and a column for each channel."
            )
        if len(dialect.names) > 2 * MOST_CHANNELS:
            raise RecordingError(
                f"{path.name} has {len(dialect.names)} columns, and the limit is {MOST_CHANNELS} channels. "
                "The signal must have one row for each sample."
            )
        lines = array("q")
        rows = _whole_rows(path.name, chain(head[dialect.first_line :], file), dialect, lines)
        batches = []
        while batch := list(islice(rows, _BATCH_CELLS // len(dialect.names))):
            columns = list(zip(*batch, strict=True))
            decimal = decimal or _decimal_mark(path.name, columns, dialect, lines[-len(batch) :])
            batches.append([numbers.parse_column(cells, decimal or ".") for cells in columns])
    if not batches:
        raise RecordingError(f"{path.name} holds no whole row.")
    fields = [
        _field(path.name, number, dialect, pieces, lines)
        for number, pieces in enumerate(zip(*batches, strict=True))
    ]
    # Delimiters at the ends of the lines, and a margin in a spreadsheet, make columns that aren't there.
    kept = [
        field
        for field in fields
        if field.name or field.texts is not None or not np.isnan(field.numbers).all()
    ]
    return Table(dialect, kept, lines)


def _whole_rows(name: str, text: Iterator[str], dialect: Dialect, lines: "array[int]") -> Iterator[list[str]]:
    """The rows that have a cell for each column. Adds the line of each to `lines`."""
    width = len(dialect.names)
    least = max((place + 1 for place, title in enumerate(dialect.names) if title), default=width)
    reader: Any = split(text, dialect.delimiter)
    odd: list[tuple[int, list[str]]] = []
    hollow: list[int] = []
    for row in reader:
        line = dialect.first_line + reader.line_num
        if not row or not row[0].strip() or row[0].startswith(COMMENT_MARKS):
            if not "".join(row).strip(" \0\x1a"):
                hollow += [line] if len(row) == width or width == 1 else []
                continue
            if row[0].startswith(COMMENT_MARKS) and not any(map(numbers.is_number, row[1:])):
                continue
        if row[0].strip(" :").casefold() in _TOTALS:
            logger.warning("%s: line %d is a row of totals, and is left out.", name, line)
            continue
        if len(row) != width:
            if len(row) < least or "".join(row[width:]).strip():
                odd.append((line, row))
                if len(odd) > _HEAD_LINES:
                    break
                continue
            row = (row + [""] * width)[:width]
        if odd:
            break
        lines.append(line)
        yield row
    else:
        # At the very end, one row may be cut off, and words are a footer.
        if (
            lines
            and all(len(row) < width for _, row in odd)
            and not any(numbers.is_number(r[0]) for _, r in odd[1:])
        ):
            if odd:
                logger.warning(
                    "%s: line %d is not a whole row, so the table ends before it.", name, odd[0][0]
                )
            if inside := [line for line in hollow if line < lines[-1]]:
                logger.warning(
                    "%s has rows without values, which are skipped: line %s.", name, listed(inside, 5)
                )
            return
    if odd:
        line, row = odd[0]
        expected = "the header has" if dialect.has_header else "the other rows have"
        raise RecordingError(
            f"{name}, line {line} has {len(row)} cells, but {expected} {width}. "
            "Give each row a cell for each "
            "column, even if it is empty. Numbers with decimal commas need quotes, or "
            "semicolons between them."
        )


def _decimal_mark(
    name: str, columns: Sequence[Sequence[str]], dialect: Dialect, lines: Sequence[int]
) -> str | None:
    try:
        return numbers.decimal_mark(columns, dialect.delimiter)
    except numbers.AmbiguousMarkError as error:
        cell = error.args[0]
        line = min(
            (lines[row] for cells in columns for row, c in enumerate(cells) if cell in c), default=lines[0]
        )
        raise RecordingError(
            f'{name}, line {line}: in "{cell}" the mark could be decimal, or separate thousands. '
            'Give the decimal mark with --decimal "." or --decimal ",".'
        ) from None


def _field(
    name: str,
    number: int,
    dialect: Dialect,
    pieces: Sequence[tuple[NDArray[np.float64], NDArray[Any] | None]],
    lines: Sequence[int],
) -> Field:
    values = np.concatenate([piece for piece, _ in pieces])
    title = f'column "{dialect.names[number]}"' if dialect.names[number] else f"column {number}"
    empty = np.isnan(values)
    texts, is_text, error, warning = None, False, "", ""
    if any(words is not None for _, words in pieces):
        texts = np.concatenate(
            [np.full(len(p), "", object) if words is None else words for p, words in pieces]
        )
        worded = np.flatnonzero(texts != "")
        error = f'{name}, line {lines[worded[0]]}: "{texts[worded[0]][:40]}" in {title} is not a number.'
        is_text = len(worded) > int(np.count_nonzero(~empty))
        distinct, which = np.unique(values[~empty], return_inverse=True)
        texts[~empty] = np.array([label_text(value) for value in distinct], object)[which]
        empty[worded] = False
    if count := np.count_nonzero(empty):
        where = listed([lines[row] for row in np.flatnonzero(empty)[:5]]) + (
            " and others" if count > 5 else ""
        )
        warning = f"{name} has {count} empty {'cell' if count == 1 else 'cells'} in {title}, on line {where}."
    return Field(dialect.names[number], dialect.units[number], values, texts, is_text, warning, error)
