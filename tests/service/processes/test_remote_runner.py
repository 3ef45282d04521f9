"""A runner's start, against an engine that the test plays."""

import asyncio

import pytest

from nervelane.pipelines.engine import protocol
from nervelane.service.common.errors import NoAnswerError
from nervelane.service.processes.remote_runner import RemoteRunner

START = object()


class Engine:
    def __init__(self, on_start):
        self.listeners, self.told, self._on_start = {}, [], on_start

    def tell(self, key, command):
        self.told.append((key, command))

    async def request(self, key, command):
        self.told.append((key, command))
        self._on_start(self.listeners[key])


def test_events_that_come_before_the_reply_are_kept_in_order():
    engine, heard = Engine(lambda emit: [emit("opened"), emit("problem")]), []
    runner = asyncio.run(RemoteRunner.start(engine, START))
    runner.listen(heard.append)
    (emit,) = engine.listeners.values()
    emit("report")
    assert heard == ["opened", "problem", "report"]


def test_a_start_that_gets_no_answer_is_followed_by_a_stop():
    def time_out(_):
        raise NoAnswerError

    engine = Engine(time_out)
    with pytest.raises(NoAnswerError):
        asyncio.run(RemoteRunner.start(engine, START))
    (key, _), stop = engine.told
    assert (stop, engine.listeners) == ((key, protocol.Stop()), {})
