"""A simulated Arduino with EMG sensors, which prints to a pseudo-terminal."""

import contextlib
import os
import threading
import time

import numpy as np

from tests.support.controllers import terminal


@contextlib.contextmanager
def printing(link, text_of, rate_hz):
    """`text_of(numbers)` gives the lines of these samples. They are sent on schedule."""
    stop = threading.Event()

    def send(board):
        start, chunk = time.monotonic(), max(round(rate_hz / 100), 1)
        os.set_blocking(board, False)
        for first in range(0, 10**9, chunk):
            if stop.wait(start + (first + chunk) / rate_hz - time.monotonic()):
                return
            with contextlib.suppress(BlockingIOError):  # Nobody reads yet.
                os.write(board, text_of(np.arange(first, first + chunk)).encode())

    with terminal(link) as board:
        thread = threading.Thread(target=send, args=[board], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
