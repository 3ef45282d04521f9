import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Pipeline
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.engine.rounds import MOST_ALONE, Rounds
from nervelane.pipelines.engine.runner import Runner
from nervelane.pipelines.engine.settings import LiveSettings
from nervelane.pipelines.lsl.discovery import Discovery
from tests.support.models import CHANNELS, emg, grip, signal_of
from tests.support.outlet import make_outlet, unique_name
from tests.support.processes import wait_for


class Guest:
    """Each of its chunks is a launch, a report and some later work."""

    def __init__(self, world, name):
        self.world, self.name, self.chunks, self.hops, self.work_s, self.wait_s = world, name, 0, 1, 0.0, 0.0
        self.is_done, self.may_stay, self.error, self.polls = True, True, None, 0
        self.hosting = world.threads.submit(world.rounds.host, self, self.poll, lambda: self.may_stay)
        wait_for(lambda: self.polls)

    def poll(self):
        self.polls += 1
        if not self.chunks:
            return None
        self.chunks -= 1
        return self.steps()

    def steps(self):
        for _ in range(self.hops):
            self.note("launch")
            self.world.now += self.wait_s
            self.world.worked += self.work_s
            yield lambda: self.is_done
        if self.error:
            raise self.error
        self.note("report")
        yield None
        self.note("later")

    def note(self, step):
        self.world.log.append((self.name, step, threading.current_thread().name == "rounds"))


@pytest.fixture
def world():
    """Its clock moves by one round when the test says so."""
    with ThreadPoolExecutor(4) as threads:
        world = SimpleNamespace(now=1.0, worked=0.0, log=[], threads=threads)

        def flush():
            if world.log and world.log[-1][1] == "report":
                world.log.append(("", "flush", True))

        def until(condition, by_s=0.001):
            def turned():
                world.now += by_s
                return condition()

            wait_for(turned)

        world.rounds = Rounds(
            SimpleNamespace(gather=lambda: None, flush=flush), lambda: world.now, lambda: world.worked
        )
        world.rounds.pipelines, world.until = MOST_ALONE + 1, until
        yield world
        world.rounds.pipelines = 0
        world.now += 1


def hosted(world, *names):
    guests = []
    for name in names:
        starting = world.threads.submit(Guest, world, name)
        world.until(starting.done)
        guests.append(starting.result())
    return guests


def test_hops_are_all_launched_before_any_is_read_and_reported_together(world):
    first, second = hosted(world, "a", "b")
    first.is_done = second.is_done = False
    first.chunks = second.chunks = 1
    world.until(lambda: len(world.log) == 2)
    second.is_done = True
    world.until(lambda: len(world.log) == 5)
    first.is_done = True
    world.until(lambda: len(world.log) == 8)
    steps = [f"{name} {step}".strip() for name, step, _ in world.log]
    assert sorted(steps[:2]) == ["a launch", "b launch"]
    assert steps[2:] == ["b report", "flush", "b later", "a report", "flush", "a later"]
    assert all(is_hosted for *_, is_hosted in world.log)


def test_an_error_reaches_its_own_thread_alone(world):
    failing, other = hosted(world, "a", "b")
    failing.error, failing.chunks = StreamError("lost"), 1
    world.until(failing.hosting.done)
    other.chunks = 1
    world.until(lambda: ("b", "later", True) in world.log)
    with pytest.raises(StreamError, match="lost"):
        failing.hosting.result()


def test_a_hop_that_does_not_end_is_awaited_by_its_own_thread(world):
    (guest,) = hosted(world, "a")
    guest.is_done, guest.chunks = False, 1
    world.until(lambda: world.log)
    world.until(guest.hosting.done, by_s=0.06)
    assert [each[1:] for each in world.log if each[0]] == [
        ("launch", True),
        ("report", False),
        ("later", False),
    ]


@pytest.mark.parametrize("cause", ["silence", "asked", "no crowd"])
def test_a_connection_goes_back_to_its_thread(world, cause):
    (guest,) = hosted(world, "a")
    guest.may_stay = cause != "asked"
    world.rounds.pipelines -= cause == "no crowd"
    world.now += 0.06 if cause == "silence" else 0.001
    assert guest.hosting.result(30) is None


def test_one_that_takes_much_of_the_thread_stays_out_for_a_while(world):
    (guest,) = hosted(world, "a")
    guest.work_s, guest.chunks = 0.003, 100
    world.until(guest.hosting.done)
    assert 90 < guest.chunks < 95
    polls = guest.polls
    world.rounds.host(guest, guest.poll, lambda: True)
    assert guest.polls == polls


def test_a_backlog_on_a_slow_machine_drives_no_connection_out(world):
    (guest,) = hosted(world, "a")
    guest.hops, guest.work_s, guest.wait_s, guest.chunks = 40, 0.0002, 0.004, 3
    world.until(lambda: world.log.count(("a", "later", True)) == 3)
    assert all(is_hosted for *_, is_hosted in world.log)
    assert not guest.hosting.done()


def test_a_hosted_runner_decides_as_a_pipeline_alone_and_notices_a_lost_stream():
    name, events, signal, threads = unique_name(), queue.SimpleQueue(), signal_of(emg())[:1500], set()
    decoder = Decoder(grip(), backend := get_backend("cpu"), live=True)
    decoder.feeder.is_done = lambda: threads.add(threading.current_thread().name) or True
    settings = LiveSettings.model_validate({"source": {"name": name}, "deadline_ms": 3000})
    runner = Runner(settings, ("grip", decoder), backend, Discovery(), events.put, lambda: None)
    runner.rounds = Rounds(SimpleNamespace(gather=lambda: None, flush=lambda: None))
    runner.rounds.pipelines = MOST_ALONE + 1
    outlet = make_outlet(name, len(CHANNELS), 1000, "float32", "EMG", labels=CHANNELS, units="microvolts")
    runner.start()
    try:
        while not isinstance(events.get(timeout=60), protocol.Opened):
            pass
        for chunk in np.split(signal, 100):
            outlet.push_chunk(chunk)
            threading.Event().wait(0.015)
        expected, found = Pipeline(grip(), backend="cpu").push(signal), []
        while len(found) < len(expected):
            found += getattr(events.get(timeout=60), "hops", [])
        del outlet
        while not isinstance(events.get(timeout=60), protocol.Closed):
            pass
    finally:
        runner.stop()
    assert [(each.sample, each.probabilities) for each, _ in found] == [
        (each.sample, each.probabilities) for each in expected
    ]
    assert threads == {"rounds"}
