"""ONNX Runtime, which is an extra, set up alike wherever a network runs."""

import functools
import importlib.util
import os
import re
from typing import Any

from nervelane.kernels.errors import NervelaneError

MOST_GRAPH_BYTES = 64 << 20
MOST_MEMORY_BYTES = 2 << 30
"""That a network may take to load and run."""

_FATAL_ONLY = 4


class NetworkError(NervelaneError):
    """A network can't be run, or must not be."""


def is_installed() -> bool:
    """Whether one of the extras is. Nothing is imported."""
    return all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))


def require() -> None:
    """Raise `NetworkError` unless it is."""
    if not is_installed():
        raise NetworkError(
            "A network needs ONNX Runtime. Install Nervelane with the extra onnx, "
            "or for a GPU with onnx-cuda12 or onnx-cuda13."
        )


@functools.cache
def load() -> Any:
    """The module `onnxruntime`."""
    require()
    # Its builds report to their maker unless this is set before the import. The call is for Windows' tracing.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)  # Each error is raised too.
    return onnxruntime


def open_session(graph: bytes, provider: str = "CPUExecutionProvider", **settings: object) -> Any:
    """One thread computes, so that the bits don't depend on the cores, and none spins between hops."""
    runtime = load()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.use_deterministic_compute = True
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.load_model_format", "ONNX")
    providers = [(provider, {name: str(value) for name, value in settings.items()})]
    # It would otherwise go over to the CPU after an error, and take settings from the file's metadata.
    return runtime.InferenceSession(graph, options, providers, enable_fallback=0, read_config_from_model=0)


def reason_of(error: Exception) -> str:
    """The runtime's message, without its codes and its places in the source."""
    noise = r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+:\d+ (\S+ )*?\S+\(.*?\)( const)?( \[with .*?\])? "
    return " ".join(re.sub(noise, "", str(error)[:4000]).split()).rstrip(".")[:400]
