"""Lets a task wait for a kernel to be compiled, without holding up tasks that don't need it."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Hashable

from nervelane.kernels.backends import compiling


class Tasks:
    """Runs tasks one at a time, and those of one key in the order in which they came."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, deque[tuple[Callable[[], None], bool]]] = {}

    def run(self, key: Hashable, task: Callable[[], None], *, can_repeat: bool) -> None:
        """Run it now if it can be, or else later on another thread.

        A task that `can_repeat` has no effect until it has all its kernels. Where it finds one missing, it is
        given up, and begins again once that is compiled.
        """
        with self._lock:
            if key in self._waiting:
                self._waiting[key].append((task, can_repeat))
                return
            self._waiting[key] = deque([(task, can_repeat)])
            if module := self._go_on(key, set()):
                threading.Thread(target=self._wait, args=(key, module), name="waiting", daemon=True).start()

    def _go_on(self, key: Hashable, tried: set[str]) -> str | None:
        """Run the key's tasks. Returns the module that one has to wait for."""
        tasks = self._waiting[key]
        while tasks:
            task, can_repeat = tasks[0]
            try:
                with compiling.refused(but=tried) if can_repeat else contextlib.nullcontext():
                    task()
            except compiling.NotCached as lack:
                return lack.module
            tasks.popleft()
        del self._waiting[key]
        return None

    def _wait(self, key: Hashable, module: str | None) -> None:
        tried = set()  # A module that the child fails on must not be waited for again and again.
        while module:
            compiling.by_a_child(module)
            tried.add(module)
            with self._lock:
                module = self._go_on(key, tried)
