"""Before a graph gets into a process that matters, it is vetted, loaded and run in one of its own."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from nervelane.kernels.ops.inference import runtime
from nervelane.kernels.ops.inference.runtime import MOST_MEMORY_BYTES, NetworkError

MOST_SECONDS = 10.0
"""Of a core's time, to load the graph and run it twice. So a busy machine refuses no more graphs."""
MOST_VALUES = 1 << 24
"""In all inputs, and in all outputs."""

_MOST_WAIT_S = 100.0
_HANGS = (
    "The network hangs, or is far too slow: it wasn't loaded and run within {:g} s. "
    "Take out any loop, or use a smaller network."
)
_TOO_LARGE = f"The network needs over {MOST_MEMORY_BYTES >> 30} GiB of memory. Use a smaller one."


class Shapes(NamedTuple):
    """By name, in the graph's order. Outputs that aren't of float32 are left out."""

    inputs: dict[str, list[int]]
    outputs: dict[str, list[int]]


class RunError(NetworkError):
    """The graph is harmless, but doesn't run on inputs of its sizes."""


_passed: dict[bytes, Shapes] = {}


def passed(graph: bytes) -> Shapes:
    """Raises `NetworkError` for a graph that must not be run. One that has passed isn't tried again."""
    if (key := hashlib.sha256(graph).digest()) not in _passed:
        runtime.require()
        script = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as t; t.main({MOST_SECONDS})"
        bare = {name: value for name, value in os.environ.items() if not name.startswith("NERVELANE_")}
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-c", script],
                input=graph,
                capture_output=True,
                timeout=_MOST_WAIT_S,
                env=bare | {"OPENBLAS_NUM_THREADS": "1"},
            )
            verdict = json.loads(child.stdout.rpartition(b"\n")[2])
        except subprocess.TimeoutExpired:
            raise NetworkError(_HANGS.format(_MOST_WAIT_S)) from None
        except ValueError:
            last = child.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
            raise NetworkError(
                f"The network ended the process that tried it ({last or f'status {child.returncode}'}). "
                "It may need too much memory. Export it again, or use a smaller one."
            ) from None
        if "problem" in verdict:
            raise (RunError if verdict["in_run"] else NetworkError)(verdict["problem"])
        _passed[key] = Shapes(**verdict)
    return _passed[key]


def main(most_seconds: float) -> None:
    """The child. It reads a graph, and its last line is the verdict."""
    getattr(os, "nice", int)(5)
    from nervelane.kernels.ops.inference import vetting

    runtime.load()
    threading.Thread(target=_watch, args=(most_seconds,), daemon=True).start()
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + MOST_MEMORY_BYTES,) * 2)
    try:
        vetting.vet(vetting.parse(graph := sys.stdin.buffer.read()))
        shapes, is_steady = _tried(graph)
        if not is_steady:
            raise NetworkError(vetting.IN_TRAINING)
        _end(**shapes._asdict())
    except NetworkError as error:
        _end(problem=str(error), in_run=False)
    except Exception as error:  # The runtime's errors have no common base.
        if any(sign in repr(error) for sign in ("MemoryError", "bad_alloc", "Failed to allocate")):
            _end(problem=_TOO_LARGE, in_run=False)
        _end(problem=f"ONNX Runtime can't run the network: {runtime.reason_of(error)}.", in_run=True)


def _tried(graph: bytes) -> tuple[Shapes, bool]:
    """Also says whether two runs gave the same."""
    session = runtime.open_session(graph)
    inputs = {each.name: each.shape for each in session.get_inputs()}
    _check_sizes(inputs)
    noise = np.random.default_rng(0)
    feed = {name: noise.random(shape, np.float32) for name, shape in inputs.items()}
    names = [each.name for each in session.get_outputs() if each.type == "tensor(float)"]
    if not names:
        raise NetworkError(
            "The network gives no float32 scores. Export it without a last argmax, and in float32."
        )
    first, second = (session.run(names, feed) for _ in range(2))
    outputs = {name: list(each.shape) for name, each in zip(names, first, strict=True)}
    _check_sizes(outputs)
    is_steady = all(np.array_equal(*pair, equal_nan=True) for pair in zip(first, second, strict=True))
    return Shapes(inputs, outputs), is_steady


def _check_sizes(shapes: dict[str, list[int]]) -> None:
    if not shapes or not 0 < sum(np.prod(shape, dtype=float) for shape in shapes.values()) <= MOST_VALUES:
        raise NetworkError(
            f"The network's inputs, and its outputs, must have 1 to {MOST_VALUES:,} values. "
            "Export it with a batch of one window."
        )


def _watch(most_seconds: float) -> None:
    end = time.process_time() + most_seconds
    while time.process_time() < end:
        time.sleep(0.05)
    _end(problem=_HANGS.format(most_seconds), in_run=False)


def _end(**verdict: Any) -> NoReturn:
    sys.stdout.write(f"\n{json.dumps(verdict)}")
    sys.stdout.flush()
    os._exit(0)
