"""Another library's work on a stream, captured once so that it can be part of a hop's graph."""

import contextlib
import ctypes
import weakref
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import cupy
from cupy.cuda import runtime

from nervelane.kernels.backends.graph.cuda import DRIVER

_KERNEL, _COPY, _FILL, _HOST_CALL, _EMPTY = 0, 1, 2, 3, 5
_MEMORY_TYPE = 2
_REPLACE = 1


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
    """It holds only addresses, so it keeps the `owner` of their memory alive."""

    def __init__(self, graph: int, owner: object) -> None:
        self._graph, self._owner, self._runnable = c_void_p(graph), owner, runtime.graphInstantiate(graph)
        weakref.finalize(self, runtime.graphExecDestroy, self._runnable).atexit = False
        weakref.finalize(self, runtime.graphDestroy, graph).atexit = False

    @classmethod
    def capture(cls, stream: Any, work: Callable[[], None], owner: object) -> "ForeignGraph | None":
        """Of what `work` puts on `stream`. None if that needs the host, as when it waits for a result."""
        graph, has_run = 0, False
        stream.begin_capture()
        with contextlib.suppress(RuntimeError):
            work()
            has_run = True
        with contextlib.suppress(runtime.CUDARuntimeError):
            graph = runtime.streamEndCapture(stream.ptr)
        if graph and has_run and all(map(_made_repeatable, _nodes(graph))):
            return cls(graph, owner)
        if graph:
            runtime.graphDestroy(graph)
        return None

    def launch(self) -> None:
        """On the current stream. If that is being captured, the graph becomes a node of the other."""
        stream = cupy.cuda.get_current_stream()
        if not stream.ptr or not stream.is_capturing():
            runtime.graphLaunch(self._runnable, stream.ptr)
            return
        handle, outer, before, count, node = (
            c_void_p(stream.ptr),
            c_void_p(),
            c_void_p(),
            c_size_t(),
            c_void_p(),
        )
        _call(
            "cuStreamGetCaptureInfo_v2",
            handle,
            byref(c_int()),
            None,
            byref(outer),
            byref(before),
            byref(count),
        )
        _call("cuGraphAddChildGraphNode", byref(node), outer, before, count, self._graph)
        _call("cuStreamUpdateCaptureDependencies", handle, byref(node), c_size_t(1), _REPLACE)


def _nodes(graph: int) -> list[c_void_p]:
    _call("cuGraphGetNodes", c_void_p(graph), None, byref(count := c_size_t()))
    nodes = (c_void_p * count.value)()
    if count.value:
        _call("cuGraphGetNodes", c_void_p(graph), nodes, byref(count))
    return [c_void_p(node) for node in nodes]


def _made_repeatable(node: c_void_p) -> bool:
    """Whether the node can run at every hop, or has been taken out."""
    _call("cuGraphNodeGetType", node, byref(kind := c_int()))
    if kind.value == _HOST_CALL:
        # ONNX Runtime ends a run by freeing the pinned tables that it has copied. They must stay.
        _call("cuGraphNodeGetDependentNodes", node, None, byref(followers := c_size_t()))
        if not followers.value:
            _call("cuGraphDestroyNode", node)
        return not followers.value
    if kind.value == _COPY:
        _call("cuGraphMemcpyNodeGetParams", node, sides := (_Side * 3)())
        # Memory that CUDA doesn't know may be a stack, and gone by the next hop.
        addresses = (c_void_p(side.host if side.memory == 1 else side.device) for side in sides[:2])
        return not any(DRIVER.cuPointerGetAttribute(byref(c_int()), _MEMORY_TYPE, at) for at in addresses)
    return kind.value in (_KERNEL, _FILL, _EMPTY)
