"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

# A spreadsheet may also split a line at semicolons and tabs, whatever its quotes.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def defused(text: str) -> str:
    """A name for a CSV file, with an apostrophe before what a spreadsheet would run as a formula."""
    return _FORMULA_START.sub(r"\1'", text)


def as_csv(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> bytes:
    """A list of names is one cell."""

    def cell(value: object) -> object:
        value = ", ".join(value) if isinstance(value, list) else value
        return defused(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text).writerows([map(cell, columns), *([cell(row[name]) for name in columns] for row in rows)])
    return text.getvalue().encode(errors="replace")
