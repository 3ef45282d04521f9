import os
import subprocess
import sys

import pytest

from nervelane.service.processes import priority

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="priorities of threads are Linux's")

LOWERING = """
import os, threading, time
from nervelane.service.processes import priority

earlier = threading.Thread(target=time.sleep, args=(60,), daemon=True)
earlier.start()
before = os.nice(0)
priority.lower(3)
print(before, os.nice(0), os.getpriority(os.PRIO_PROCESS, earlier.native_id))
"""


def test_threads_that_run_already_are_lowered_too():
    before, *after = map(int, subprocess.check_output([sys.executable, "-c", LOWERING]).split())
    assert after == [min(before + 3, 19)] * 2


@pytest.mark.parametrize(
    ("allowed", "kept"),
    [({0}, [0]), ({0, 1, 2}, [0, 1, 2]), ({9, 3, 5, 7}, [5, 7, 9]), (set(range(16)), list(range(4, 16)))],
)
def test_a_quarter_of_the_allowed_cores_is_spared(monkeypatch, allowed, kept):
    chosen = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed)
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cores: chosen.extend(cores))
    priority.spare_cores()
    assert chosen == kept
