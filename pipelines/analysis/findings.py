"""What every analysis gives, and the files that it can be written to."""

import csv
import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.atomic import write_atomically

FilePath: TypeAlias = str | os.PathLike[str]

# A spreadsheet may also split a line at semicolons and tabs, whatever its quotes.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


class Findings(ABC):
    """Public: `describe`, `table`, `save_table` and `save_report`."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What the command prints with `--json`."""

    @abstractmethod
    def table(self) -> list[dict[str, Any]]:
        """The main findings, a row for each."""

    @abstractmethod
    def _columns(self) -> Sequence[str]:
        """The keys of the table's rows."""

    @abstractmethod
    def _report(self) -> bytes:
        """The page."""

    def save_table(self, path: FilePath) -> None:
        """Write `table` as CSV."""
        save(as_csv(self._columns(), self.table()), path)

    def save_report(self, path: FilePath) -> None:
        """Write one self-contained HTML page."""
        save(self._report(), path)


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


def save(content: bytes, path: FilePath) -> None:
    """An existing file is replaced only by a complete new one."""
    try:
        write_atomically(Path(path), content)
    except OSError as error:
        raise NervelaneError(f"Can't write {os.fspath(path)}: {error.strerror}.") from None
