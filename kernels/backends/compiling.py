"""Decides which process compiles a Numba kernel that the cache lacks. The others then load it from there.

Numba compiles on one core and keeps the GIL busy. So child processes work ahead on the other cores, and a
process that runs pipelines leaves all of it to children.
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
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

log = logging.getLogger(__name__)

_Kernel = TypeVar("_Kernel")
_MOST_AHEAD = 3
_IDLE_S = 3.0
"""A child takes a second to start, so it stays for the model's next kernel."""
_LONGEST_S = 60.0
"""A process that takes longer over one kernel has probably been suspended."""


class NotCached(BaseException):
    """`module` has a kernel to compile. It is no error, so no handler of errors may take it."""

    def __init__(self, module: str) -> None:
        self.module = module


class _Child:
    """Imports the modules that it is given. It ends after the current one once its input closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self._process = subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=quiet)

    def compile(self, module: str) -> None:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{module}\n".encode())
        self._process.stdout.readline()

    def close(self) -> None:
        self._process.communicate()


_expected: deque[str] = deque()
_working_ahead = threading.Lock()
_only_loads = threading.Event()
_idle: dict[threading.Timer, _Child] = {}
_idle_lock = threading.Lock()
_thread = threading.local()


def short_name(module: str) -> str:
    """Such as `iir` or `trees.layout`."""
    return ".".join(module.split(".")[-2:]).removesuffix(".cpu")


def expect(modules: Iterable[str]) -> None:
    """If one of these turns out not to be cached, the spare cores compile the others, the last first."""
    _expected.extend([module for module in modules if module not in _expected])


def work_ahead() -> None:
    """Start on the expected modules, unless that has been done."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(KeyError, ValueError):
        cores = int(os.environ["NUMBA_NUM_THREADS"])
    if _working_ahead.acquire(blocking=False):
        for _ in range(min(cores - 1, _MOST_AHEAD)):
            threading.Thread(target=_compile_expected, name="compiling", daemon=True).start()


def has_empty_cache(folder: Path) -> bool:
    """Whether the modules in it surely have no cached kernel. Numba could tell, but takes long to import."""
    if root := os.environ.get("NUMBA_CACHE_DIR"):
        return not any(Path(root).glob(f"{folder.name}_*/*.nbi"))
    return os.access(folder, os.W_OK) and not any(folder.glob("__pycache__/*.nbi"))


def leave_to_children() -> None:
    """From now on, this process only loads kernels."""
    _only_loads.set()


@contextlib.contextmanager
def refused(but: Collection[str] = ()) -> Iterator[None]:
    """Within it, a kernel that isn't cached raises `NotCached`, unless its module is in `but`."""
    _thread.allowed = but
    try:
        yield
    finally:
        _thread.allowed = None


def missing(module: str, name: str, cache: Path, build: Callable[[], _Kernel]) -> _Kernel:
    """The kernel that `build` compiles, or loads from the folder `cache` if it has got there meanwhile."""
    import filelock

    if module in _expected:
        work_ahead()
    if (allowed := getattr(_thread, "allowed", None)) is not None and module not in allowed:
        raise NotCached(module)
    if _only_loads.is_set():
        by_a_child(module)
    else:
        _announce(module)
    with contextlib.ExitStack() as stack:
        # Two processes would do the same work, and could give two signatures one file in Numba's index.
        with contextlib.suppress(OSError, NotImplementedError):  # A timeout, or a disk without locks.
            stack.enter_context(filelock.FileLock(cache / f"{module}.{name}.lock", timeout=_LONGEST_S))
        if gc.isenabled():
            gc.disable()  # Collections would take a fifth of the time.
            stack.callback(gc.enable)
        return build()


def by_a_child(module: str) -> None:
    """Wait until a child of its own has tried to compile it. Whoever imports it next gets any error."""
    _announce(module)
    with _idle_lock:
        child = _idle.popitem()[1] if _idle else None
    with contextlib.suppress(OSError):
        (child := child or _Child()).compile(module)
        timer = threading.Timer(_IDLE_S, lambda: _dismiss(timer))
        timer.daemon = True
        with _idle_lock:
            _idle[timer] = child
        timer.start()


def _dismiss(timer: threading.Timer) -> None:
    with _idle_lock:
        child = _idle.pop(timer, None)
    if child is not None:
        child.close()


def _announce(module: str) -> None:
    log.info("Compiling the kernel %s, which is needed only once", short_name(module))


def _compile_expected() -> None:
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
