"""The warnings that a piece of work logs, for those who don't see the log: a report, or a job's row."""

import contextlib
import logging
import threading
from collections.abc import Iterator

_MOST = 50
_logger = logging.getLogger("nervelane.pipelines")


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        is_own = record.thread == self._thread and record.levelno == logging.WARNING
        if is_own and len(self.texts) < _MOST and (text := record.getMessage()) not in self.texts:
            self.texts.append(text)
        # Any handler silences the last resort, so the outermost collector stands in for it.
        if not logging.root.handlers and logging.lastResort and self is self._outermost():
            logging.lastResort.handle(record)

    def _outermost(self) -> logging.Handler | None:
        return next((each for each in _logger.handlers if isinstance(each, _Collector)), None)


@contextlib.contextmanager
def collected() -> Iterator[list[str]]:
    """A list that gets each warning of this thread once. They are logged as ever."""
    collector = _Collector()
    _logger.addHandler(collector)
    try:
        yield collector.texts
    finally:
        _logger.removeHandler(collector)
