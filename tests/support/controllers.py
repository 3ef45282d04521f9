"""Programs that print JSON lines, pseudo-terminals, and the C programs that listen on them."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
import tty
from pathlib import Path

import pytest

from tests.support.processes import wait_for

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests/clients/programs"


def needed(program):
    """Its path. Without it, a test is skipped, except in CI."""
    if found := shutil.which(program):
        return found
    reason = f"needs {program} (see docs/development.md)"
    return pytest.fail(reason, pytrace=False) if os.environ.get("CI") else pytest.skip(reason)


class Printer:
    """A running program, and all that it has printed."""

    def __init__(self, *command, **options):
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **options)
        self.lines = []
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._thread.join()
        self.process.stdout.close()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(json.loads(line))

    def wait(self, condition=lambda line: True, *, since=None, **fields):
        """The index of the first line, from now on or from `since`, that has these fields."""
        start = len(self.lines) if since is None else since

        def found():
            lines = enumerate(self.lines[start:], start)
            return next(
                ([n] for n, line in lines if fields.items() <= line.items() and condition(line)), None
            )

        return wait_for(found, lambda: f"{fields}; the last were {self.lines[-3:]}")[0]


@contextlib.contextmanager
def terminal(link):
    """The board's end of a pseudo-terminal, whose port has the name `link`."""
    board, port = os.openpty()
    tty.setraw(port)
    link.symlink_to(os.ttyname(port))
    try:
        yield board
    finally:
        link.unlink()
        os.close(board)
        os.close(port)


def build(folder, *, sketch=False):
    """The C receiver in a program that prints its commands, or in the example sketch."""
    strict = ["-Wall", "-Wextra", "-Werror", "-I", ROOT / "clients/arduino/src", "-o", folder / "program"]
    if sketch:
        source = ROOT / "clients/arduino/examples/Hand/Hand.ino"
        command = [
            needed("c++"),
            "-std=c++11",
            *strict,
            "-include",
            PROGRAMS / "Arduino.h",
            "-x",
            "c++",
            source,
        ]
    else:
        checked = ["-pedantic", "-Wconversion", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        command = [needed("cc"), "-std=c99", *strict, *checked, PROGRAMS / "follower.c"]
    subprocess.run(command, check=True)
    return folder / "program"
