"""A local worker's process. It gets pickles from its parent alone, and answers in kind."""

import logging
import os
import pickle
import queue
import sys
import threading
from typing import BinaryIO

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import children

log = logging.getLogger(__name__)

_answers: list[BinaryIO] = []
_sending = threading.Lock()


def tell(share: float, step: str) -> None:
    """The `Progress` of the task that runs here."""
    _send("progress", (float(share), step))


def problem_of(error: Exception) -> str:
    """A failure in words for the user."""
    match error:
        case NervelaneError():
            return str(error)
        case OSError(strerror=str(reason)):
            return f"The job could not read or write a file: {reason}. Check the data folder's free space."
    log.error("A job failed", exc_info=error)
    return f"The job failed: {type(error).__name__}: {error}"


def serve() -> None:
    """Run one task after another, until the parent has gone."""
    parent, answers = children.parent_pipes()
    _answers.append(answers)
    sys.path[:] = pickle.load(parent)
    with pickle.load(parent)():
        orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_receive, args=(parent, orders), daemon=True).start()
        while True:
            try:
                task, arguments = pickle.loads(orders.get())
                _send("done", task(*arguments))
            except Exception as error:
                _send("failed", problem_of(error))
            task = arguments = None  # They may be large.


def _receive(parent: BinaryIO, orders: queue.SimpleQueue[bytes]) -> None:
    try:
        while True:
            orders.put(pickle.load(parent))
    finally:
        os._exit(0)


def _send(kind: str, content: object) -> None:
    news = pickle.dumps((kind, content))
    with _sending:
        _answers[0].write(news)
        _answers[0].flush()
