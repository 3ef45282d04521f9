import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.processes import is_gone, wait_for

START = "import os, signal, subprocess, sys, time; from nervelane.pipelines.common import ending\n"


def test_the_reaper_ends_a_frozen_child_when_its_parent_is_killed():
    child = (
        START + "ending.start_reaper(); print(os.getpid(), flush=True); os.kill(os.getpid(), signal.SIGSTOP)"
    )
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    with subprocess.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE) as process:
        frozen = psutil.Process(int(process.stdout.readline()))
        family = [frozen, *frozen.children()]
        process.kill()
    assert len(family) == 2
    wait_for(lambda: all(map(is_gone, family)))


@pytest.mark.parametrize(("before", "heard"), [("SIG_DFL", signal.SIGHUP), ("SIG_IGN", signal.SIGTERM)])
def test_a_closed_terminal_is_a_request_to_end_except_under_nohup(before, heard):
    program = (
        f"{START}signal.signal(signal.SIGHUP, signal.{before}); ending.on_request(lambda n, _: os._exit(n))\n"
    )
    program += "signal.raise_signal(signal.SIGHUP); signal.raise_signal(signal.SIGTERM)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == heard
