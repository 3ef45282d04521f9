"""Numbers as they are written in different countries."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.labels import label_text

_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null"})

_LOOKS_NUMERIC = re.compile(
    r"[+-]?(\d([\d.,]*[\d.])?|[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE | re.ASCII
)
_SPACED_GROUPS = re.compile(r"[+-]?\d{1,3}([ '\u2019\xa0\u202f]\d{3})+([.,]\d*)?")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
}
"""Numbers in which this mark could separate thousands."""
_LEFT_ALONE = re.compile(r"[+-]?\d+\.(\d{4,}|\d+e[+-]?\d+)", re.IGNORECASE)
"""A number with a point that can't separate thousands, which a change to decimal commas may have missed."""
_OTHER_MARK = {".": ",", ",": "."}


class AmbiguousMarkError(ValueError):
    """The cell in `args[0]` could be read with either decimal mark."""


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with some decimal mark."""
    return _LOOKS_NUMERIC.fullmatch(_plain(cell)) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def decimal_mark(columns: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """The mark that these cells use, or None if they have none."""
    votes = {".": 0, ",": 0}
    unclear: dict[str, str] = {}
    doubtful, has_points = None, False
    for column in columns:
        whole = "".join(column)
        if "." not in whole and "," not in whole:
            continue
        if delimiter == "," and "," not in whole:
            votes["."] += any("." in cell and is_number(cell) for cell in column)
            continue
        cells = [_plain(cell) for cell in set(column) if ":" not in cell and is_number(cell)]
        marked = [
            (cell, cell[max(cell.rfind("."), cell.rfind(","))])
            for cell in cells
            if "." in cell or "," in cell
        ]
        clear: set[str] = set()
        for cell, mark in marked:
            if _LEFT_ALONE.fullmatch(cell):
                has_points = True
            elif not _GROUPED[mark].fullmatch(cell):
                clear |= {mark} if cell.count(mark) == 1 else set()  # With two, it is a date.
            elif cell.count(mark) > 1:
                clear.add(_OTHER_MARK[mark])
            else:
                unclear[mark] = cell
        for mark in clear:
            votes[mark] += 1
        # Whole numbers with separators are 1,234 beside 987. With three decimals, every cell has the mark.
        if marked and not clear and len(marked) < len(cells):
            doubtful = min(marked)[0]
    if any(votes.values()):
        return max(votes, key=lambda mark: votes[mark])
    if has_points:
        return "."
    if doubtful or len(unclear) > 1:
        raise AmbiguousMarkError(doubtful or unclear[","])
    return next(iter(unclear), None)


def parse_column(
    cells: Sequence[str], decimal: str
) -> tuple[NDArray[np.float64], NDArray[np.object_] | None]:
    """The numbers, with NaN for other cells; and those cells' text, if any of them isn't just missing."""
    whole = "\0".join(cells)
    if whole.isascii() and whole.count(":") == 2 * len(cells):
        return np.full(len(cells), np.nan), np.array(list(map(str.strip, cells)), object)  # Times.
    if _OTHER_MARK[decimal] not in whole and "_" not in whole:
        try:
            return np.array(
                cells if decimal == "." else whole.replace(",", ".").split("\0"), np.float64
            ), None
        except ValueError:
            pass
    parsed = {cell: _parse(cell, decimal) for cell in set(cells)}
    texts = {
        cell: label_text(cell) for cell, value in parsed.items() if math.isnan(value) and not is_missing(cell)
    }
    numbers = np.array([parsed[cell] for cell in cells])
    return numbers, np.array([texts.get(cell, "") for cell in cells], object) if texts else None


def _plain(cell: str) -> str:
    text = cell.strip().replace("\u2212", "-")
    return re.sub(r"[^\d.,+-]", "", text) if _SPACED_GROUPS.fullmatch(text) else text


def _parse(cell: str, decimal: str) -> float:
    text, separator = _plain(cell), _OTHER_MARK[decimal]
    if _LEFT_ALONE.fullmatch(text):
        return float(text)
    if not _LOOKS_NUMERIC.fullmatch(text) or (separator in text and not _GROUPED[separator].fullmatch(text)):
        return math.nan
    try:
        return float(text.replace(separator, "").replace(",", "."))
    except ValueError:
        return math.nan
