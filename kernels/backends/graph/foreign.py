"""Another library's work on a stream, as a graph of its own or as part of a hop's."""

import contextlib
import ctypes
import weakref
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import cupy
from cupy.cuda import runtime

from nervelane.kernels.backends.graph.cuda import DRIVER

_KERNEL, _COPY, _FILL, _EMPTY, _ALLOCATE, _FREE = 0, 1, 2, 5, 10, 11
_MEMORY_TYPE = 2
_ON_HOST, _ANYWHERE = 1, 4


class _Side(ctypes.Structure):
    """Each of the two halves with which the driver's `CUDA_MEMCPY3D` begins."""

    _fields_ = (
        ("corner", c_size_t * 4),
        ("memory", c_int),
        ("host", c_void_p),
        ("device", c_void_p),
        ("others", c_size_t * 4),
    )


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(DRIVER, name)(*arguments):
        raise cupy.cuda.driver.CUDADriverError(status)


class ForeignGraph:
    """Work that has been shown to be capturable. It holds only addresses, so `work` keeps their memory."""

    def __init__(self, graph: int, work: Callable[[], None]) -> None:
        self._work, self._runnable = work, runtime.graphInstantiate(graph)
        weakref.finalize(self, runtime.graphExecDestroy, self._runnable).atexit = False

    @classmethod
    def capture(cls, work: Callable[[], None]) -> "ForeignGraph | None":
        """Of what `work` puts on the current stream. None if that needs the host, as to wait for a result."""
        graph, has_run = 0, False
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            with contextlib.suppress(Exception):  # Whatever the library makes of a refused call.
                work()
                has_run = True
            with contextlib.suppress(runtime.CUDARuntimeError):
                graph = runtime.streamEndCapture(stream.ptr)
        try:
            return cls(graph, work) if graph and has_run and all(map(_can_repeat, _nodes(graph))) else None
        finally:
            if graph:
                runtime.graphDestroy(graph)

    def launch(self) -> None:
        """On the current stream. If that is being captured, the work is captured again, into that graph.

        It can't be a child of that graph, since cuBLAS allocates within a capture, and no child may.
        """
        stream = cupy.cuda.get_current_stream()
        if stream.ptr and stream.is_capturing():
            self._work()
        else:
            runtime.graphLaunch(self._runnable, stream.ptr)


def _nodes(graph: int) -> list[c_void_p]:
    _call("cuGraphGetNodes", c_void_p(graph), None, byref(count := c_size_t()))
    nodes = (c_void_p * count.value)()
    if count.value:
        _call("cuGraphGetNodes", c_void_p(graph), nodes, byref(count))
    return [c_void_p(node) for node in nodes]


def _can_repeat(node: c_void_p) -> bool:
    """A call to the host can't: with one, older runtimes free a table after its first use."""
    _call("cuGraphNodeGetType", node, byref(kind := c_int()))
    if kind.value != _COPY:
        return kind.value in (_KERNEL, _FILL, _EMPTY, _ALLOCATE, _FREE)
    _call("cuGraphMemcpyNodeGetParams", node, sides := (_Side * 3)())
    # Memory that CUDA doesn't know may be a stack, and gone by the next hop.
    addresses = (c_void_p(side.host) for side in sides[:2] if side.memory == _ON_HOST)
    unified = (c_void_p(side.device) for side in sides[:2] if side.memory == _ANYWHERE)
    return not any(
        DRIVER.cuPointerGetAttribute(byref(c_int()), _MEMORY_TYPE, at) for at in (*addresses, *unified)
    )
