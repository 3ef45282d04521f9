"""Decides which process compiles a Numba kernel that the cache lacks. The others then load it from there.

Numba compiles on one core and keeps the GIL busy. So child processes work ahead on the other cores, and a
process that runs pipelines leaves all of it to a child.
"""

import contextlib
import gc
import importlib
import logging
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

log = logging.getLogger(__name__)

_Kernel = TypeVar("_Kernel")
_MOST_CHILDREN = 3
_IDLE_S = 5.0
_LONGEST_S = 60.0
"""A process that takes longer over one kernel has probably been suspended."""


class NotCachedError(Exception):
    """A kernel would have to be compiled."""


class _Child:
    """Imports the modules that it is given. It ends after the current one once its input closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )

    def compile(self, module: str) -> None:
        """A failure is left to whoever needs the module, who then compiles it and gets the error."""
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(OSError):
            self._process.stdin.write(f"{module}\n".encode())
            self._process.stdout.readline()

    def close(self) -> None:
        self._process.communicate()


class _Deputy:
    """Compiles what an engine waits for, so that this never queues behind work ahead."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: _Child | None = None
        self._timer: threading.Timer | None = None

    def compile(self, module: str) -> None:
        with self._lock:
            self._child = self._child or _Child()
            self._child.compile(module)
            self._timer = threading.Timer(_IDLE_S, self._dismiss)
            self._timer.daemon = True
            self._timer.start()

    def _dismiss(self) -> None:
        with self._lock:
            if self._child is None or self._timer is not threading.current_thread():
                return
            child, self._child = self._child, None
        child.close()


_expected: deque[str] = deque()
_working_ahead = threading.Lock()
_deputy: _Deputy | None = None
_thread = threading.local()


def operation_of(module: str) -> str:
    """The name of its folder."""
    return module.split(".")[-2:][0]


def expect(modules: Iterable[str]) -> None:
    """If one of these turns out not to be cached, the spare cores compile the others, the last first."""
    _expected.extend(module for module in modules if module not in _expected)


def leave_to_a_child() -> None:
    """From now on, this process only loads kernels."""
    global _deputy
    _deputy = _deputy or _Deputy()


@contextlib.contextmanager
def only_if_cached() -> Iterator[None]:
    """Give up the block at the first kernel that would have to be compiled."""
    _thread.gives_up = True
    try:
        with contextlib.suppress(NotCachedError):
            yield
    finally:
        _thread.gives_up = False


def missing(module: str, name: str, cache: Path, cores: int, build: Callable[[], _Kernel]) -> _Kernel:
    """The kernel that `build` compiles, or loads from the folder `cache` if it has got there meanwhile."""
    import filelock

    if module in _expected and _working_ahead.acquire(blocking=False):
        for _ in range(min(cores - 1, _MOST_CHILDREN)):
            threading.Thread(target=_work_ahead, name="compiling", daemon=True).start()
    if getattr(_thread, "gives_up", False):
        raise NotCachedError
    log.info("Compiling the kernel %s, which is needed only once", operation_of(module))
    if _deputy:
        _deputy.compile(module)
    with contextlib.ExitStack() as stack:
        # Two processes would do the same work, and could give two signatures one file in Numba's index.
        with contextlib.suppress(filelock.Timeout, NotImplementedError):
            stack.enter_context(filelock.FileLock(cache / f"{module}.{name}.lock", timeout=_LONGEST_S))
        if gc.isenabled():
            gc.disable()  # Collections would take a fifth of the time.
            stack.callback(gc.enable)
        return build()


def _work_ahead() -> None:
    with contextlib.suppress(OSError, IndexError), contextlib.closing(_Child()) as child:
        while True:
            child.compile(_expected.pop())


def serve() -> None:
    """Be a child."""
    getattr(os, "nice", int)(5)
    gc.disable()
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        with contextlib.suppress(Exception):
            importlib.import_module(line.strip())
        print(file=replies, flush=True)
    os._exit(0)
