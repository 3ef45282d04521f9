"""Which process compiles a kernel that the cache lacks."""

import os
import queue
import subprocess
import sys

import pytest

from nervelane.kernels.backends import compiling
from nervelane.kernels.backends.waiting import Tasks

KERNEL = """
import os, time
from numba.extending import overload
from nervelane.kernels.backends.cpu import compiled

def answer(): ...

@overload(answer)
def _noted():
    while not os.path.exists(os.environ["GATE"]):
        time.sleep(0.01)
    with open("log", "a") as log:
        print(__name__, os.getpid(), file=log)
    return lambda: 42

@compiled("i8()")
def kernel():
    return answer()
"""
START = "import os\nfrom nervelane.kernels.backends import compiling\n"


@pytest.fixture
def start(tmp_path):
    """Starts a script that can import the kernels `one` and `two`."""
    for name in ("one", "two"):
        (tmp_path / f"{name}.py").write_text(KERNEL)
    changes = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "2"}

    def started(script, gate="."):
        """No kernel compiles until the file `gate` exists."""
        command, env = [sys.executable, "-c", START + script], os.environ | changes | {"GATE": gate}
        return subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    return started


def compilers(folder):
    """The processes that have compiled each kernel."""
    found = {}
    for name, process in map(str.split, (folder / "log").read_text().splitlines()):
        found.setdefault(name, set()).add(int(process))
    return found


def test_an_engine_starts_without_compiling_and_leaves_a_needed_kernel_to_a_child(start, tmp_path):
    engine = start(
        "import logging, sys\nfrom nervelane.kernels import backends\n"
        "logging.basicConfig(level='INFO', stream=sys.stdout, format='%(message)s')\n"
        "backends._usual_modules = lambda name: ['one', 'two']\n"
        "backends.load_live_kernels(type('Backend', (), {'name': 'cpu'}))\n"
        "print(os.path.exists('log'))\nimport one\nprint(one.kernel())"
    )
    lines = engine.communicate()[0].splitlines()
    assert lines == ["False", "Compiling the kernel one, which is needed only once", "42"]
    ((name, processes),) = compilers(tmp_path).items()
    assert name == "one" and engine.pid not in processes


def test_a_task_that_waits_for_a_kernel_holds_up_only_those_of_its_key(start, tmp_path):
    engine = start(
        "import importlib, threading\nfrom nervelane.kernels.backends.waiting import Tasks\n"
        "tasks, done = Tasks(), threading.Event()\n"
        "tasks.run('a', lambda: print(importlib.import_module('one').kernel()), can_repeat=True)\n"
        "tasks.run('a', lambda: (print('after it'), done.set()), can_repeat=False)\n"
        "tasks.run('b', lambda: print('another'), can_repeat=True)\n"
        "open('go', 'w').close()\ndone.wait()",
        gate="go",
    )
    assert engine.communicate()[0].splitlines() == ["another", "42", "after it"]
    assert engine.pid not in compilers(tmp_path)["one"]


def test_a_task_gets_the_error_of_a_kernel_that_no_child_can_compile(monkeypatch, tmp_path):
    asked, errors = [], queue.SimpleQueue()
    monkeypatch.setattr(compiling, "by_a_child", asked.append)

    def task():
        try:
            compiling.missing("broken", "kernel", tmp_path, lambda: 1 / 0)
        except Exception as error:
            errors.put(error)

    Tasks().run("a", task, can_repeat=True)
    assert isinstance(errors.get(), ZeroDivisionError)
    assert asked == ["broken"]


def test_two_processes_that_want_one_kernel_compile_it_once(start, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert compiling.has_empty_cache(tmp_path)
    both = [start("import one\nprint(one.kernel())") for _ in range(2)]
    assert [each.communicate()[0] for each in both] == ["42\n", "42\n"]
    assert len(compilers(tmp_path)["one"]) == 1
    assert not compiling.has_empty_cache(tmp_path)


def test_a_spare_core_compiles_the_other_expected_kernels(start, tmp_path):
    process = start(
        "import threading\ncompiling.expect(['one', 'two'])\nimport one\n"
        "[thread.join() for thread in threading.enumerate()[1:]]\nimport two\nprint(two.kernel())"
    )
    assert process.communicate()[0] == "42\n"
    assert process.pid not in compilers(tmp_path)["two"]
