"""What an empty cache of kernels costs: a first `train` and `predict`, and the demo's first command.

Each trial has a new cache, and the CPU back end. Python's bytecode is left as it is, since pip and
`make setup` compile it. The recording is simulated. Run it with `python -m benchmarks.first_start`.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import benchmarks.serving  # noqa: F401  It keeps LSL on this machine.
from nervelane.pipelines.recordings.export import export
from tests.support.models import emg
from tests.support.processes import COMMAND, run


@contextlib.contextmanager
def empty_cache():
    """The environment of a command."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield {"NUMBA_CACHE_DIR": folder, "NERVELANE_BACKEND": "cpu"}


def seconds(*commands, env):
    began = time.perf_counter()
    for command in commands:
        run(*command, env=env)
    return time.perf_counter() - began


def train_and_predict(preset, file, model):
    """The seconds of the first and the second time, and their ratio."""
    commands = ("train", preset, file, "-o", model), ("predict", model, file)
    with empty_cache() as env:
        first, second = seconds(*commands, env=env), seconds(*commands, env=env)
    return first, second, first / second


def first_command(env):
    """The seconds until the demo prints a gesture as active."""
    began = time.perf_counter()
    command = [*COMMAND, "demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | env) as demo:
        try:
            for line in demo.stdout:
                if (words := line.split())[4:5] == ["active"] and words[3] != "rest":
                    return time.perf_counter() - began
        finally:
            demo.terminate()
            demo.communicate()
    raise AssertionError("the demo commanded nothing")


def demos():
    """The seconds of the compiling that `make setup` does, of the demo after it, and of one without it."""
    with empty_cache() as env:
        ahead = seconds(["compile"], env=env), first_command(env)
    with empty_cache() as env:
        return *ahead, first_command(env)


def print_rows(titles, trials):
    for title, values in zip(titles, np.transpose(trials), strict=True):
        figures = "".join(f"{value:8.2f}" for value in np.percentile(values, (50, 0, 100)))
        print(f"{title:54}{figures}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="*", default=["emg", "emg-classic"])
    parser.add_argument("--recording", type=Path, help="a labelled one, in place of the simulated one")
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    trials = range(arguments.trials)
    print(f"{f'On {os.cpu_count()} cores':54}  median    best   worst")
    with tempfile.TemporaryDirectory() as folder:
        file, model = arguments.recording or Path(folder, "arm.edf"), Path(folder, "arm.safetensors")
        if not arguments.recording:
            export(emg(repetitions=4), file)
        for preset in arguments.presets:
            titles = (
                f"{preset}: the first train and predict, s",
                "  The second, s",
                "  The first over the second",
            )
            print_rows(titles, [train_and_predict(preset, file, model) for _ in trials])
    titles = (
        "nervelane compile, as in make setup, s",
        "To the demo's first command: after make setup, s",
        "  With an empty cache, as after a wheel's install, s",
    )
    print_rows(titles, [demos() for _ in trials])


if __name__ == "__main__":
    main()
