"""Tasks that nobody awaits."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_running: set[asyncio.Task[Any]] = set()


def in_background(work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
    """Run `work` as a task, which the loop alone wouldn't keep alive."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task
