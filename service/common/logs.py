"""Logs on standard error, as text or as one JSON object to a line."""

import contextlib
import json
import logging
import logging.handlers
import queue
import threading
from collections.abc import Iterator
from datetime import UTC, datetime

from nervelane.pipelines.common.settings import printable

_FIELDS = ("pipeline", "device", "job")
_MOST_WAITING = 10_000


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        level, text = record.levelname.lower(), super().format(record)
        if self._as_json:
            return json.dumps(
                {"time": time, "level": level, "logger": record.name, "message": text, **fields}
            )
        # Only an entry starts a line. A traceback's lines are indented, since its text may be a user's.
        text = printable(text, "\n" if record.exc_info else "").replace("\n", "\n    ")
        return " ".join([time, level, *(f"{name}={value}" for name, value in fields.items()), text])


class _DroppingHandler(logging.handlers.QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        if self.queue.qsize() < _MOST_WAITING:  # type: ignore[attr-defined]
            self.queue.put_nowait(record)


@contextlib.contextmanager
def configured(log_format: str, level: str) -> Iterator[None]:
    """A thread does the writing, so that a slow disk or a full pipe can't hold up a decision."""
    waiting: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    handler = _DroppingHandler(waiting)
    handler.setFormatter(_Formatter(log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("nervelane").setLevel(level.upper())
    logging.captureWarnings(True)
    listener = logging.handlers.QueueListener(waiting, logging.StreamHandler())
    listener.start()
    try:
        yield
    finally:
        # A writer that is stuck must not keep the process from ending.
        flushing = threading.Thread(target=listener.stop, daemon=True)
        flushing.start()
        flushing.join(1)
