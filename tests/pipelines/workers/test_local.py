import contextlib
import os
import threading
import time

import pytest

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.workers.local import LocalWorkers, WorkerEndedError


@pytest.fixture
def workers():
    with contextlib.closing(LocalWorkers([{"COLOUR": "green"}])) as made:
        yield made


def test_a_worker_has_its_environment_and_outlasts_a_task_that_fails(workers):
    first = workers.submit(os.getpid).result()
    with pytest.raises(NervelaneError, match="invalid literal"):
        workers.submit(int, "x").result()
    assert workers.submit(os.getenv, "COLOUR").result() == "green"
    assert workers.submit(os.getpid).result() == first != os.getpid()


def test_a_crash_breaks_no_other_task(workers):
    crashing, waiting = workers.submit(os._exit, 3), workers.submit(abs, -2)
    with pytest.raises(WorkerEndedError, match="status 3"):
        crashing.result()
    assert waiting.result() == 2


def test_a_task_can_be_stopped_while_it_waits_or_runs(workers):
    started = threading.Event()
    running = workers.submit(time.sleep, 600, progress=lambda *_: started.set())
    waiting, wanted = workers.submit(time.sleep, 600), workers.submit(abs, -2)
    assert started.wait(60)
    workers.stop(waiting)
    workers.stop(running)
    assert waiting.cancelled()
    with pytest.raises(WorkerEndedError):
        running.result()
    assert wanted.result() == 2
