"""A text file as tables, whose columns are numbers and text."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.common.text import open_text
from nervelane.pipelines.recordings.labels import label_text
from nervelane.pipelines.recordings.text import numbers, plain
from nervelane.pipelines.recordings.text.dialect import Dialect, find_layout
from nervelane.pipelines.recordings.text.headings import Heading, from_rows
from nervelane.pipelines.recordings.text.lines import BLOCK_CHARACTERS, HEAD_LINES, Lines
from nervelane.pipelines.recordings.text.rows import Rows

_JUDGED_CELLS = 1 << 13
_FEWEST_LINES = 32
_MOST_TABLES = 16

_Piece: TypeAlias = tuple[NDArray[np.float64], NDArray[Any] | None]


class NoRowsError(RecordingError):
    """A text file has at most a header."""


@dataclass(frozen=True, eq=False)
class Field:
    """One column."""

    heading: Heading
    numbers: NDArray[np.float64]
    """NaN where a cell is empty or holds text."""
    texts: NDArray[Any] | None = None
    """Every cell as text, if any holds text."""
    is_text: bool = False
    """Whether far more cells hold text than numbers."""
    error: str = ""
    """Where its first cell of text is."""

    @property
    def name(self) -> str:
        return self.heading.name

    @property
    def empty(self) -> NDArray[np.bool_]:
        """For each cell."""
        return np.isnan(self.numbers) if self.texts is None else ~self.texts.astype(bool)

    def at(self, rows: Any) -> "Field":
        """Only these rows."""
        texts = None if self.texts is None else self.texts[rows]
        return dataclasses.replace(self, numbers=self.numbers[rows], texts=texts)


@dataclass(frozen=True, eq=False)
class Table:
    file_name: str
    titles: list[str]
    """The lines above the data."""
    has_header: bool
    fields: list[Field]
    lines: NDArray[np.int64]
    """Each row's line in the file, counted from 1."""
    joins: Sequence[int] = ()
    """The lines after which a new stretch of the same table starts."""
    notes: Sequence[tuple[int, str]] = ()
    """Events that are in no column, each with a line."""

    def at(self, rows: Any) -> "Table":
        """Only these rows."""
        return dataclasses.replace(self, fields=[f.at(rows) for f in self.fields], lines=self.lines[rows])

    def warning(self, field: Field) -> str:
        """Where its empty cells are, if it has any."""
        lines = self.lines[field.empty]
        if not len(lines):
            return ""
        cells = "1 empty cell" if len(lines) == 1 else f"{len(lines)} empty cells"
        where = listed(lines[:5].tolist()) + (" and others" if len(lines) > 5 else "")
        title = _title(field.name, self.fields.index(field))
        return f"{self.file_name} has {cells} in {title}, on line {where}."


def read_tables(path: Path, decimal: str | None) -> list[Table]:
    """At least one. `decimal` is the decimal mark, if the user gave it."""
    tables: list[Table] = []
    with open_text(path) as file:
        source = Lines(file)
        while not tables or source.peek(1):
            if len(tables) == _MOST_TABLES:
                raise RecordingError(
                    f"{path.name} has over {_MOST_TABLES} different tables. Export only one."
                )
            tables.append(_table(path.name, source, _layout(path.name, source, decimal), decimal))
    return tables


def _layout(name: str, source: Lines, decimal: str | None) -> Dialect:
    head = source.peek(HEAD_LINES)
    try:
        dialect = find_layout(head, "." if source.names else decimal)
    except numbers.AmbiguousMarkError as error:
        raise RecordingError(
            f'{name} has lines such as "{error.args[0]}", which could be one number or two. '
            'Give the decimal mark with --decimal "," or --decimal ".".'
        ) from None
    if dialect is None:
        where = f" in its first {HEAD_LINES} lines" if len(head) == HEAD_LINES else ""
        raise NoRowsError(
            f"{name} has no rows of numbers{where}. "
            "It needs a row for each sample, and a column for each channel."
        )
    if len(dialect.headings) > 2 * MOST_CHANNELS:
        raise RecordingError(
            f"{name} has {len(dialect.headings)} columns, and the limit is {MOST_CHANNELS} channels. "
            "The signal must have one row for each sample."
        )
    if source.names:
        return dataclasses.replace(dialect, headings=from_rows(source.names, [], []), has_header=True)
    return dialect


def _table(name: str, source: Lines, dialect: Dialect, decimal: str | None) -> Table:
    """Plain stretches are read at once, and the lines around anything else one by one."""
    source.skip(dialect.first_line)
    rows = Rows(name, source, dialect, decimal)
    batches: list[list[_Piece]] = []
    lines: list[NDArray[np.int64]] = []
    columns: Sequence[NDArray[np.float64] | plain.Cells] | None
    worded: dict[int, bool] = {}
    judged = max(_JUDGED_CELLS // len(dialect.headings), _FEWEST_LINES)
    size, slow = BLOCK_CHARACTERS, judged
    while not rows.ended and (block := source.block(size)):
        content = block.encode(errors="replace")
        count = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
        columns = (
            plain.columns(content, count, dialect, decimal, worded) if batches and rows.in_order else None
        )
        if columns is not None:
            taken = np.arange(source.number, source.number + count) + 1
            source.skip_block(block, count)
            size, slow = min(2 * size, BLOCK_CHARACTERS), _FEWEST_LINES
        elif batches and count > 4 * _FEWEST_LINES:
            size = len(block) // 4
            continue
        else:
            cells, found = rows.take(slow if decimal else judged)
            slow = min(2 * slow, judged)
            if not cells:
                continue
            columns, taken = [plain.Cells(list(each)) for each in zip(*cells, strict=True)], np.array(found)
        texts = [column for column in columns if isinstance(column, plain.Cells)]
        decimal = decimal or _decimal_mark(name, texts, dialect, taken)
        batches.append([_parsed(column, decimal or ".") for column in columns])
        lines.append(taken)
        for place, (_, words) in enumerate(batches[-1]):
            if words is not None and place not in worded:
                worded[place] = 2 * len(set(words)) > len(words)
    rows.finish(int(lines[-1][-1]) if lines else 0)
    if not batches:
        raise RecordingError(f"{name} holds no whole row.")
    every = np.concatenate(lines)
    fields = [
        _field(name, number, dialect.headings[number], pieces, every)
        for number, pieces in enumerate(zip(*batches, strict=True))
    ]
    # Delimiters at the ends of the lines, and a margin in a spreadsheet, make columns that aren't there.
    kept = [field for field in fields if field.name or not field.empty.all()]
    return Table(name, dialect.titles, dialect.has_header, kept, every, rows.joins, rows.notes)


def _parsed(column: NDArray[np.float64] | plain.Cells, decimal: str) -> _Piece:
    if not isinstance(column, plain.Cells):
        return column, None
    values, texts = numbers.parse_column(column.texts, decimal)
    return values[column.rows], None if texts is None else texts[column.rows]


def _decimal_mark(
    name: str, columns: Sequence[plain.Cells], dialect: Dialect, lines: NDArray[np.int64]
) -> str | None:
    try:
        return numbers.decimal_mark([column.texts for column in columns], dialect.delimiter)
    except numbers.AmbiguousMarkError as error:
        cell = error.args[0]
        holding = [np.array([cell in each for each in texts])[rows] for texts, rows in columns]
        line = lines[np.argmax(np.any(holding, axis=0))]
        raise RecordingError(
            f'{name}, line {line}: in "{cell}" the mark could be decimal, or separate thousands. '
            'Give the decimal mark with --decimal "." or --decimal ",".'
        ) from None


def _title(name: str, number: int) -> str:
    return f'column "{name}"' if name else f"column {number}"


def _field(
    name: str, number: int, heading: Heading, pieces: Sequence[_Piece], lines: NDArray[np.int64]
) -> Field:
    values = np.concatenate([piece for piece, _ in pieces])
    if all(words is None for _, words in pieces):
        return Field(heading, values)
    texts = np.concatenate([np.full(len(p), "", object) if words is None else words for p, words in pieces])
    worded, known = np.flatnonzero(texts.astype(bool)), ~np.isnan(values)
    title = _title(heading.name, number)
    error = f'{name}, line {lines[worded[0]]}: "{texts[worded[0]][:40]}" in {title} is not a number.'
    distinct, which = np.unique(values[known], return_inverse=True)
    texts[known] = np.array([label_text(value) for value in distinct], object)[which]
    return Field(heading, values, texts, len(worded) > 4 * len(which), error)
