"""Finds the delimiter, the header and the first row of data in the start of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nervelane.pipelines.recordings.text import headings, titles
from nervelane.pipelines.recordings.text.headings import Heading
from nervelane.pipelines.recordings.text.numbers import AmbiguousMarkError, is_missing, is_number

COMMENT_MARKS = ("#", "%")

SPACED_COMMA = ", "
"""Between numbers with decimal commas, as the OpenBCI GUI wrote them in some countries."""
_DELIMITERS = ("\t", ";", ",", "|", SPACED_COMMA, " ")
_JUDGED_ROWS = 40
_NUMBER_LED = re.compile(r'[\s"]*[+-]?\.?\d')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    first_line: int
    """Of the data, counted from 0."""
    headings: list[Heading]
    """One for each column."""
    titles: list[str]
    """The lines above the data."""
    has_header: bool
    cells: int
    """How many most rows have."""


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """The cells of each row. The result has the `line_num` of a CSV reader."""
    if delimiter == SPACED_COMMA:
        return csv.reader((line.replace(SPACED_COMMA, ";") for line in lines), delimiter=";")
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def find_layout(lines: Sequence[str], decimal: str | None) -> Dialect | None:
    """None if these first lines of a file hold no row of numbers. Raises `AmbiguousMarkError`."""
    lines = _first_table(lines)
    data_like = [line for line in lines if re.search(r"\d", line) and not line.startswith(COMMENT_MARKS)]
    judged = data_like[-_JUDGED_ROWS:]
    delimiter = max(_DELIMITERS, key=lambda candidate: _fitness(judged, candidate))
    pairs = [line.strip() for line in judged if re.fullmatch(r"[+-]?\d+,\d+", line.strip())]
    if delimiter == "," and len(pairs) >= max(len(judged) - 1, 1) and decimal != ".":
        above = lines[: [line.strip() for line in lines].index(pairs[0])]
        one_name = any(line.strip() and "," not in line for line in above[-1:])
        if decimal is None and (one_name or any(re.search(r",0\d", pair) for pair in pairs)):
            raise AmbiguousMarkError(pairs[0])
        delimiter = ";" if decimal == "," else delimiter
    if not _fitness(judged, delimiter):
        delimiter = ";"  # A single column, whose commas may be decimal.
    body = [row for row in _rows(judged, delimiter) if any(map(is_number, row))]
    if not body:
        return None
    # In a tie the wider wins, since titles and a last line that is cut off are short.
    width = max(Counter(map(len, body)).items(), key=lambda item: (item[1], item[0]))[0]
    body = [row for row in body if len(row) == width]
    numeric = [n for n in range(width) if 2 * sum(is_number(row[n]) for row in body) > len(body)]
    numeric = numeric or [n for n in range(width) if any(is_number(row[n]) for row in body)]

    header: int | None = None
    below: list[list[str]] = []
    first: int | None = None
    rows = _rows((line.lstrip("#% ") for line in lines), delimiter)
    for number, row in enumerate(rows):
        cells = [row[n] for n in numeric if n < len(row)]
        numbers = sum(map(is_number, cells))
        words = sum(not is_missing(cell) for cell in cells) - numbers
        # A spreadsheet's #DIV/0! starts a row of data.
        comment = lines[number].startswith(COMMENT_MARKS) and not (
            len(row) == width and any(map(is_number, row[1:]))
        )
        keyed = bool(row) and row[0].rstrip().endswith(("=", ":"))
        if header is not None and first is None and headings.describes(cells[keyed:]):
            below.append(row)
        elif (keyed and numbers and 0 in numeric) or titles.LABELS.search(lines[number]):
            continue
        elif first is None and header is None and _counts_columns(row):
            header = number
        elif words > numbers and 2 * (words + numbers) > len(numeric) and (len(row) == width or not comment):
            if header is None or _filled(row) >= min(_filled(rows[header]), width):
                header, below, first = number, [], None
        elif numbers and not comment and (header is not None or (numbers > words and len(row) >= width)):
            first = number if first is None else first
            if 2 * numbers > len(numeric) and len(row) >= width:
                break
    if first is None:
        return None
    above = [line.strip() for line in lines[:first]]
    found = [Heading()] * width
    # A line of words that fits the columns badly is a title, unless it is cut up as the data are.
    has_header = header is not None and (len(rows[header]) == width or len(rows[header]) > 1)
    if header is not None and has_header:
        names = rows[header]
        if _counts_columns(names):
            names = ["" if name.strip().isdecimal() else name for name in names]
        if len(names) == width + 1 and names[0].rstrip().endswith(("=", ":")):  # It heads no column.
            names, below = names[1:], [row[1:] for row in below]
        found = headings.from_rows(names, rows[:header], below)
    described = titles.applied(found, above)
    has_header = has_header or any(heading.name for heading in described)
    return Dialect(delimiter, first, described, above, has_header, width)


def _first_table(lines: Sequence[str]) -> Sequence[str]:
    """Up to where rows of numbers end in an empty line and words."""
    run = 0
    for number, line in enumerate(lines):
        if _NUMBER_LED.match(line):
            run += 1
        elif line.strip(' \t\r\n,;"'):
            if run >= _JUDGED_ROWS // 2 and not lines[number - 1].strip(' \t\r\n,;"'):
                return lines[:number]
            run = 0
    return lines


def _rows(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    """Line by line, so that a stray quote in a title can't swallow the data."""
    return [next(split([line], delimiter), []) for line in lines]


def _fitness(lines: Sequence[str], delimiter: str) -> float:
    """The share of numbers among the cells, averaged over the lines."""
    rows = [[cell for cell in row if cell.strip()] for row in _rows(lines, delimiter) if len(row) > 1]
    if 2 * len(rows) < len(lines):
        return 0.0
    share = sum(sum(map(is_number, row)) / len(row) for row in rows if row) / max(len(lines), 1)
    if delimiter == SPACED_COMMA:
        decimal_commas = all(
            re.search(r"\d,\d+, ", line) and not re.search(r",\d+,\d", line) for line in lines[-9:-1]
        )
        return 2.0 if decimal_commas and len(lines) > 1 and share > 0.5 else 0.0
    # Commas and spaces also occur inside cells, and tabs and semicolons hardly do.
    return share + 1 if share and delimiter in ("\t", ";") else share


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _counts_columns(row: Sequence[str]) -> bool:
    """pandas heads the columns of an array with 0, 1, 2 and so on."""
    cells = [cell.strip() for cell in row if is_number(cell)]
    return len(cells) > 2 and any(cells == [str(n + base) for n in range(len(cells))] for base in (0, 1))
