import contextlib
import functools
import logging
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import blocks, ints, load_kernel
from nervelane.kernels.backends.graph.foreign import ForeignGraph
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.inference import LEAST_PROBABILITY, ROUNDING, Form, Running, Source, runtime
from nervelane.kernels.ops.inference.ports import Ports
from nervelane.kernels.ops.inference.runtime import MOST_MEMORY_BYTES, NetworkError

log = logging.getLogger(__name__)

_PROVIDER = "CUDAExecutionProvider"
_THREADS = 256
_MOST_BLOCKS = 1024
_WARMING_RUNS = 2
"""The runtime plans its memory in the first run, and takes it in the second."""
_load, _store = load_kernel(__file__, "load"), load_kernel(__file__, "store")


@functools.cache
def prepare() -> None:
    if _PROVIDER in runtime.load().get_available_providers():
        with contextlib.redirect_stdout(sys.stderr):
            runtime.load().preload_dlls()


def _close(parts: list[Any], stream: Any, ports: Ports) -> None:
    """The session uses its stream and the buffers to its end, so this call holds them."""
    with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
        stream.synchronize()
    while parts:
        parts.pop()


class _Session:
    """The runtime takes its stream once, so it has its own, and its work is joined to the caller's."""

    def __init__(self, ports: Ports) -> None:
        self._ports, self._stream, device = ports, cupy.cuda.Stream(non_blocking=True), cupy.cuda.Device().id
        self._parts: list[Any] = []
        """The session, and its binding."""
        weakref.finalize(self, _close, self._parts, self._stream, ports)
        self._parts.append(
            runtime.open_session(
                ports.network.graph,
                _PROVIDER,
                device_id=device,
                user_compute_stream=self._stream.ptr,
                gpu_mem_limit=MOST_MEMORY_BYTES,
                use_tf32=0,  # It has 10 bits, which would not agree with the CPU.
                cudnn_conv_algo_search="HEURISTIC",  # A search by timing could choose otherwise in a replay.
            )
        )
        if _PROVIDER not in self._parts[0].get_providers():
            raise RuntimeError("its CUDA libraries don't load")
        self._parts.append(ports.binding(self._parts[0], "cuda", device, lambda array: array.data.ptr))
        self._options = runtime.load().RunOptions()
        self._options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        self._forked, self._joined = (cupy.cuda.Event(disable_timing=True) for _ in range(2))
        self.run_or_spoil()  # It may report an error that an earlier capture left behind.
        for _ in range(_WARMING_RUNS):
            self.run()
        cupy.cuda.get_current_stream().synchronize()

    def run(self) -> None:
        """In its place on the current stream."""
        current = cupy.cuda.get_current_stream()
        self._forked.record(current)
        self._stream.wait_event(self._forked)
        try:
            self._parts[0].run_with_iobinding(self._parts[1], self._options)
        finally:
            self._joined.record(self._stream)
            current.wait_event(self._joined)

    def run_or_spoil(self) -> None:
        """After an error the next state is NaN, which spoils the row."""
        self._ports.next_state[:1].fill(0)
        try:
            self.run()
        except RuntimeError:
            self._ports.next_state[:1].fill(np.nan)

    def captured(self) -> ForeignGraph | None:
        """A graph that gives the same bits. If there is none, the session may be broken."""
        ports = self._ports
        noise = cupy.asarray(np.random.default_rng(0).random(len(ports.window), np.float32))

        def result(work: Callable[[], None]) -> bytes:
            ports.scores.fill(0)
            ports.window[...] = noise
            work()
            ports.window.fill(0)
            return bytes(ports.scores.get().tobytes())

        ports.next_state[:1].fill(0)
        expected, graph = result(self.run), ForeignGraph.capture(self.run)
        return graph if graph is not None and result(graph.launch) == expected else None


def _opened(ports: Ports) -> tuple[Any, bool]:
    """A function that runs the network on the current stream, and whether that may be capturing."""
    prepare()
    if _PROVIDER not in runtime.load().get_available_providers():
        raise NetworkError(
            "This ONNX Runtime is for the CPU. Uninstall onnxruntime and install Nervelane with the extra "
            "onnx-cuda12 or onnx-cuda13, or use the back end cpu."
        )
    try:
        if (graph := _Session(ports).captured()) is not None:
            return graph.launch, True
        log.warning(
            "ONNX Runtime can't put the network into a CUDA graph, so its hops are slower. "
            "It may have an operator that runs only on the CPU. An older opset often has none."
        )
        return _Session(ports).run_or_spoil, False
    except Exception as error:  # The runtime's errors have no common base.
        raise NetworkError(
            f"ONNX Runtime can't run the network on the GPU: {runtime.reason_of(error)}. "
            "Use a smaller network, end other programs on the GPU, or use the back end cpu."
        ) from None


def bind(space: Workspace, ports: Ports, form: Form, source: Source, rows: Array) -> Running:
    run, is_captured = _opened(ports)
    space.is_capturable &= is_captured
    channels, states = source.values.shape[1], len(ports.state)
    grid = (min(blocks(max(channels * ports.samples, states), _THREADS), _MOST_BLOCKS),)
    strides = (ports.channel_stride, ports.sample_stride)
    sizes = ints(channels, source.hop, source.mask, ports.samples, *strides, space.hop, space.window, states)
    loading = (source.values, source.cursor, ports.window, ports.state, space.cursor, *sizes)
    limits = np.float32(LEAST_PROBABILITY), np.float32(ROUNDING)
    counts = ints(states, ports.network.scores[1], rows.shape[1], form)
    storing = (ports.scores, ports.embedding, ports.next_state, ports.state, rows, *limits, *counts)

    def step(hops: int) -> None:
        for index in map(np.int32, range(hops)):
            _load(grid, (_THREADS,), (*loading, index))
            run()
            _store((1,), (_THREADS,), (*storing, index))

    def seconds() -> float:
        with cupy.cuda.Stream(non_blocking=True) as stream:
            start = time.perf_counter()
            run()
            stream.synchronize()
        return time.perf_counter() - start

    return Running(step, seconds, is_captured)
