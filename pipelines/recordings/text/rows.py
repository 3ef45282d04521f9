"""The rows of one table, cell by cell. No cell is dropped or moved without a word."""

import logging
import re
from typing import Any

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings import roles
from nervelane.pipelines.recordings.text import numbers, titles
from nervelane.pipelines.recordings.text.dialect import COMMENT_MARKS, Dialect, find_layout, split
from nervelane.pipelines.recordings.text.lines import HEAD_LINES, Lines

logger = logging.getLogger(__name__)

TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt"})
_NUMBER_STARTS = frozenset("0123456789+-.")
_NOTE = re.compile(r"#(\*|\d+) +(.+)")
_MOST_SEARCHES = 20


class Rows:
    """Reads up to the end of the file, or to the titles of another table."""

    def __init__(self, name: str, source: Lines, dialect: Dialect, decimal: str | None) -> None:
        self._name, self._source, self._dialect, self._decimal = name, source, dialect, decimal
        self._width = len(dialect.headings)
        self._least = _least_cells(dialect)
        self._odd: list[tuple[int, list[str]]] = []
        self._hollow: list[int] = []
        self._after_blank, self._searches = False, 0
        self.ended = False
        self.joins: list[int] = []
        """The lines after which the same header came again."""
        self.notes: list[tuple[int, str]] = []
        """Comments after the last cell of a row, such as `#* fist`, with their lines."""

    @property
    def in_order(self) -> bool:
        """Whether the next row may be taken without a look at those before it."""
        return not self._odd

    def take(self, count: int) -> tuple[list[list[str]], list[int]]:
        """The rows in about so many lines, each with a cell for each column; and the line of each."""
        source, width = self._source, self._width
        rows, lines, start = [], [], source.number
        reader: Any = split(source.following(), self._dialect.delimiter)
        self.ended = True
        for row in reader:
            if (not row or row[0].lstrip()[:1] not in _NUMBER_STARTS) and self._is_heading(row):
                break
            source.skip(start + reader.line_num - source.number)
            if self._is_data(row):
                if len(row) == width or self._fitted(row):
                    if self._odd:
                        raise self._misfit()
                    rows.append(row)
                    lines.append(source.number)
                elif len(self._odd) > HEAD_LINES:
                    raise self._misfit()
                else:
                    self._odd.append((source.number, row))
            if reader.line_num >= count:
                self.ended = False
                break
        return rows, lines

    def finish(self, last_line: int) -> None:
        """At the very end, one row may be cut off, and words are a footer."""
        if self._odd:
            is_footer = not any(numbers.is_number(row[0]) for _, row in self._odd[1:])
            if not (last_line and is_footer and all(len(row) < self._width for _, row in self._odd)):
                raise self._misfit()
            logger.warning(
                "%s: line %d is not a whole row, so the table ends before it.", self._name, self._odd[0][0]
            )
        if inside := [line for line in self._hollow if line < last_line]:
            logger.warning(
                "%s has rows without values, which are skipped: line %s.", self._name, listed(inside, 5)
            )

    def _is_heading(self, row: list[str]) -> bool:
        """Whether titles start here. Those of the same table again are passed over."""
        first = next((cell.strip() for cell in row if cell.strip()), "")
        if not first or first[0] in _NUMBER_STARTS or 2 * sum(map(numbers.is_number, row)) > len(row):
            return False
        if self._searches > _MOST_SEARCHES or not self._dialect.has_header:
            return False
        try:
            other = find_layout(self._source.peek(HEAD_LINES), self._decimal)
        except numbers.AmbiguousMarkError:
            other = None
        if other is not None and other.has_header and other.first_line:
            rates_hz = {titles.rate_hz(each.titles) for each in (other, self._dialect)} - {None}
            is_same = [h.name for h in other.headings] == [h.name for h in self._dialect.headings]
            units = zip(other.headings, self._dialect.headings, strict=False)
            if is_same and len(rates_hz) < 2 and all(new.unit in ("", old.unit) for new, old in units):
                self.joins.append(self._source.number)
                self._source.skip(other.first_line)
                self.ended = False
                return True
            if is_same or self._after_blank or (other.first_line > 2 and self._width > 1):
                return True
        self._searches += 1
        return False

    def _is_data(self, row: list[str]) -> bool:
        line, self._after_blank = self._source.number, False
        if not row or not row[0].strip() or row[0].startswith(COMMENT_MARKS):
            if not "".join(row).strip(" \0\x1a"):
                self._hollow += [line] if len(row) == self._width or self._width == 1 else []
                self._after_blank = True
                return False
            if row[0].startswith(COMMENT_MARKS) and not any(map(numbers.is_number, row[1:])):
                return False
        if row[0].strip(" :").casefold() in TOTALS:
            logger.warning("%s: line %d is a row of totals, and is left out.", self._name, line)
            return False
        return True

    def _fitted(self, row: list[str]) -> bool:
        """Gives `row` a cell for each column, if that loses nothing."""
        extra = " ".join(row[self._width :]).strip()
        if note := _NOTE.fullmatch(extra):
            self.notes.append((self._source.number, note[2]))
        elif extra or len(row) < self._least or (len(row) == 1 and not numbers.is_number(row[0])):
            return False
        row[:] = (row + [""] * self._width)[: self._width]
        return True

    def _misfit(self) -> RecordingError:
        line, row = self._odd[0]
        expected = "the header has" if self._dialect.has_header else "the other rows have"
        return RecordingError(
            f"{self._name}, line {line} has {len(row)} cells, but {expected} {self._width}. Give each row a "
            "cell for each column, even if it is empty. Numbers with decimal commas need quotes, or "
            "semicolons between them."
        )


def _least_cells(dialect: Dialect) -> int:
    """A row may end where the slower columns have, and before a column of events that most rows lack."""
    if len({heading.rate_hz for heading in dialect.headings} - {None}) > 1:
        return 1
    names = [heading.name for heading in dialect.headings]
    least = max((place + 1 for place, name in enumerate(names) if name), default=len(names))
    while least > dialect.cells and roles.role_of(names[least - 1]) in ("trigger", "other"):
        least -= 1
    return least
