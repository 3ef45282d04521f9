"""What every analysis gives, and the files that it can be written to."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.reports.tables import as_csv


class Findings(ABC):
    """Public: `describe`, `table`, `save_table` and `save_report`."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What the command prints with `--json`."""

    @abstractmethod
    def table(self) -> list[dict[str, Any]]:
        """The main findings, a row for each."""

    def _columns(self) -> Sequence[str]:
        """The keys of the table's rows. A table that may be empty must name them."""
        return list(self.table()[0])

    @abstractmethod
    def _report(self) -> bytes:
        """The page."""

    def save_table(self, path: FilePath) -> None:
        """Write `table` as CSV."""
        save(as_csv(self._columns(), self.table()), path)

    def save_report(self, path: FilePath) -> None:
        """Write one self-contained HTML page."""
        save(self._report(), path)
