"""The warnings that a piece of work logs, for those who don't see the log: a report, or a job's row."""

import contextlib
import logging
import threading
from collections.abc import Iterator

_MOST = 50


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        is_own = record.thread == self._thread and record.levelno == logging.WARNING
        if is_own and len(self.texts) < _MOST and (text := record.getMessage()) not in self.texts:
            self.texts.append(text)
        if not logging.root.handlers and logging.lastResort:  # This handler would otherwise silence it.
            logging.lastResort.handle(record)


@contextlib.contextmanager
def collected() -> Iterator[list[str]]:
    """A list that gets each warning of this thread once. They are logged as ever."""
    collector, logger = _Collector(), logging.getLogger("nervelane.pipelines")
    logger.addHandler(collector)
    try:
        yield collector.texts
    finally:
        logger.removeHandler(collector)
