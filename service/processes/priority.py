"""How work that can wait makes way for the live path."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from nervelane.service.common import logs

_CORES_FOR_EACH_SPARED = 4


@contextlib.contextmanager
def making_way(niceness: int, log_format: str, log_level: str) -> Iterator[None]:
    """Around all that a worker of the service does."""
    lower(niceness)
    spare_cores()
    with logs.configured(log_format, log_level):
        yield


def lower(niceness: int) -> None:
    """Lower this process's priority for good.

    On Linux each thread has its own, and BLAS starts its threads when it is imported.
    """
    if sys.platform == "linux":
        level = os.nice(niceness)
        for thread in Path("/proc/self/task").glob("*"):
            with contextlib.suppress(OSError):  # It has ended, or is lower already.
                os.setpriority(os.PRIO_PROCESS, int(thread.name), level)
    elif hasattr(os, "nice"):
        os.nice(niceness)


def spare_cores() -> None:
    """Keep off a quarter of the cores. Call it before any library sizes its pool of threads.

    A low priority isn't enough: a thread that wakes on a busy core may wait milliseconds for its turn.
    """
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        with contextlib.suppress(OSError):  # A sandbox may forbid it.
            os.sched_setaffinity(0, cores[len(cores) // _CORES_FOR_EACH_SPARED :])
