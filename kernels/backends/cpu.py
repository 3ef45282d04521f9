"""The CPU back end: NumPy memory and Numba kernels, run on the calling thread."""

import contextlib
import functools
import math
import os
import platform
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from nervelane.kernels.backends import Array, Program, Step, compiling, in_order, on_device


class _MissError(Exception):
    pass


class _NoCompiler:
    """Numba turns to it where its cache has nothing."""

    def __init__(self, *arguments: object) -> None:
        raise _MissError


def compiled(
    *signatures: str, allocates: bool = False, **options: bool
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a kernel at import, for these signatures only, so that no hop ever compiles.

    There is no `fastmath`: reordered sums would make results depend on how the signal was chunked.
    Only a kernel that `allocates` counts references to its arrays, which slows compiling and each call.
    """
    options = {"nogil": True, "_nrt": allocates, "no_cfunc_wrapper": True, **options}
    jit = functools.partial(numba.njit, cache=True, error_model="numpy", **options)

    def decorate(function: Any) -> Any:
        with contextlib.suppress(_MissError):
            return jit(list(signatures), pipeline_class=_NoCompiler)(function)
        cache = Path(jit()(function).stats.cache_path)
        build = functools.partial(jit(list(signatures)), function)
        return compiling.missing(function.__module__, function.__name__, cache, build)

    return decorate


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel, which is compiled into each kernel that calls it."""
    return cast("Callable[..., Any]", numba.njit(inline="always")(function))


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that begin a cache line, as pinned memory does, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class CpuBackend:
    """See `Backend`."""

    name = "cpu"

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return aligned(shape, dtype)

    def upload(self, array: NDArray[Any]) -> Array:
        copy = aligned(array.shape, array.dtype)
        copy[...] = array
        return copy

    def adopt(self, array: Array) -> Array:
        # Compiled kernels take no read-only arrays.
        return array.get() if on_device(array) else np.require(array, requirements="W")

    def download(self, array: Array) -> NDArray[Any]:
        return np.array(array)

    def batch(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def release(self) -> None:
        pass

    def shared(self, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[NDArray[Any], Array]:
        array = aligned(shape, dtype)
        return array, array

    def together(self, steps: Sequence[Step]) -> Step:
        return in_order(steps)

    def program(self, step: Step, *, live: bool) -> Program:
        if live:
            step(1)
        return Program(step, lambda: None)

    def hardware(self) -> str:
        return f"{platform.machine()} with {os.cpu_count()} cores"

    def devices(self) -> int:
        return 1

    def works(self) -> bool:
        return True
