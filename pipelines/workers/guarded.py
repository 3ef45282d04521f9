"""What surrounds a task's use of the back end, in a process that goes on to other tasks."""

import contextlib
import logging
import os
from collections.abc import Iterator

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError

log = logging.getLogger(__name__)


@contextlib.contextmanager
def guarded(backend: str) -> Iterator[None]:
    """Make a lack of memory a clear error, and give the GPU's memory back afterwards.

    After a CUDA fault the process ends, since every later task in it would fail too.
    """
    hardware = get_backend(backend)
    try:
        with hardware.batch():
            yield
    except MemoryError:
        raise NervelaneError("The work ran out of memory. Give it fewer or shorter recordings.") from None
    except Exception:
        if not hardware.works():
            log.exception("The GPU had a fault, so this worker ends")
            os._exit(1)
        raise
    finally:
        hardware.release()
