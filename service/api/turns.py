"""Requests get the event loop only in short turns, so that none can hold up a decision or a heartbeat.

All that a client causes is a turn: parsing a slice of its bytes, and each step of a route between two awaits.
After every turn the loop reads the engines' pipes and runs its timers, and a disarm gets the next one.
"""

import asyncio
import heapq
import itertools
import re
import time
import types
from collections.abc import Callable, Coroutine, Generator
from enum import IntEnum
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

_WORK_S = 0.002
_MOST_REST_S = 0.005
"""After `_WORK_S`, turns rest for as long, so that a flood leaves the core to the engine."""
_DISARM = re.compile(r"/v1/(pipelines/[^/]+/)?disarm")


class Rank(IntEnum):
    """The lowest goes first."""

    DISARM = 0
    PROBE = 1
    """A controller goes safe when it can't read the clock, and a container is restarted without its probe."""
    OTHER = 2

    @classmethod
    def of(cls, path: str) -> "Rank":
        """A request's rank."""
        if _DISARM.fullmatch(path):
            return cls.DISARM
        return cls.PROBE if path in ("/v1/time", "/healthz") else cls.OTHER


class Turns:
    """One turn for each pass of the loop, by rank and then in order of asking."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[Rank, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._is_scheduled = False
        self._worked_s = 0.0

    def ask(self, rank: Rank, work: Callable[[], None]) -> None:
        """Call `work`, which must be short, when its turn has come."""
        heapq.heappush(self._waiting, (rank, next(self._order), work))
        self._schedule()

    def wait(self, rank: Rank) -> "asyncio.Future[None]":
        """Done when the caller's turn has come."""
        turn = self._loop.create_future()
        self.ask(rank, lambda: None if turn.done() else turn.set_result(None))
        return turn

    @types.coroutine
    def stepwise(self, rank: Rank, work: Coroutine[Any, Any, None]) -> Generator[Any, Any, None]:
        """Await `work`, with a turn for each of its steps."""
        error: BaseException | None = None
        while True:
            if error is None or isinstance(error, Exception):  # A cancellation doesn't wait.
                try:
                    yield from self.wait(rank)
                except BaseException as interruption:
                    error = interruption
            started = time.perf_counter()
            try:
                awaited = work.send(None) if error is None else work.throw(error)
            except StopIteration:
                return
            finally:
                self._worked_s += time.perf_counter() - started
                error = None
            try:
                yield awaited
            except BaseException as raised:
                error = raised

    def _schedule(self) -> None:
        if self._is_scheduled or not self._waiting:
            return
        self._is_scheduled = True
        if self._worked_s < _WORK_S or self._waiting[0][0] is Rank.DISARM:
            self._loop.call_soon(self._give)
        else:
            self._loop.call_later(min(self._worked_s, _MOST_REST_S), self._give)
            self._worked_s = 0.0

    def _give(self) -> None:
        started = time.perf_counter()
        try:
            heapq.heappop(self._waiting)[2]()
        finally:
            self._worked_s += time.perf_counter() - started
            self._is_scheduled = False
            self._schedule()


class InTurns:
    """ASGI middleware, outside all other. A websocket waits only to connect: its messages are the product."""

    def __init__(self, app: ASGIApp, turns: Turns) -> None:
        self._app, self._turns = app, turns

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def answer() -> None:
            await self._app(scope, receive, send)

        if scope["type"] == "http":
            await self._turns.stepwise(Rank.of(scope["path"]), answer())
        else:
            await self._turns.wait(Rank.OTHER)
            await answer()
