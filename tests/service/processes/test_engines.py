import asyncio

import pytest

from nervelane.service.common.config import Config
from nervelane.service.common.errors import RefusalError, UnavailableError
from nervelane.service.processes import engines


@pytest.fixture
def pool(monkeypatch):
    """Of a machine with one GPU, which has memory for two engines."""
    started = []

    class Supervisor:
        def __init__(self, device, backend, *_):
            self.device, self.backend, self.is_closed = device, "cuda", False
            self.is_ready = self.has_been_ready = False
            self._can_start = device == 0 and len(started) < 2
            started.append(self)

        async def ready(self):
            await asyncio.sleep(0)
            if not self._can_start:
                raise UnavailableError("CUDA is not available.")
            self.is_ready = self.has_been_ready = True

        async def close(self):
            self.is_closed = True

        def describe(self, pipelines):
            return self.device, sorted(pipelines)

    monkeypatch.setattr(engines, "Supervisor", Supervisor)
    return engines.Engines(Config(pipelines_per_engine=1, max_engines=4), None, None), started


def place(pool, names, device=0):
    async def all_at_once():
        return await asyncio.gather(*(pool.ready(name, device) for name in names), return_exceptions=True)

    return asyncio.run(all_at_once())


def test_the_pipelines_of_an_engine_that_cannot_start_go_to_the_others(pool):
    pool, started = pool
    assert set(place(pool, "abcd") + place(pool, "ef")) == set(started[:2])
    assert [len(names) for _, names in pool.describe()] == [3, 3]
    assert [each.is_closed for each in started] == [False, False, True, True]
    assert pool.are_ready


def test_a_missing_gpu_is_refused_each_time_and_leaves_no_engine(pool):
    pool, started = pool
    assert [type(each) for each in place(pool, "ab", 1) + place(pool, "c", 1)] == [RefusalError] * 3
    assert pool.describe() == [(0, [])]
    assert all(each.is_closed for each in started[1:])
