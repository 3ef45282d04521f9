"""The CUDA back end: device and pinned memory, streams and graphs, through CuPy."""

import contextlib
import functools
import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import DTypeLike, NDArray

from nervelane.kernels.backends import Array, Program, Step, cuda_upload, on_device
from nervelane.kernels.backends.cuda_source import OPTIONS, source_text
from nervelane.kernels.errors import DeviceMemoryError

WARP = 32

_OUT_OF_MEMORY = ("OutOfMemoryError", "cudaErrorMemoryAllocation", "OUT_OF_MEMORY", "STATUS_ALLOC_FAILED")


@functools.cache
def load_kernel(launcher_file: str, name: str, **constants: int) -> Any:
    """Compile a kernel from beside its launcher. `name` is `source.kernel`, or a kernel of `<folder>.cu`."""
    folder = Path(launcher_file).parent
    source, _, name = name.rpartition(".")
    options = (*OPTIONS, *(f"-D{key}={value}" for key, value in constants.items()))
    kernel = cupy.RawKernel(source_text(folder / f"{source or folder.name}.cu"), name, options=options)
    kernel.compile()
    return kernel


@functools.cache
def processors() -> int:
    """How many multiprocessors the GPU has."""
    return int(cupy.cuda.Device().attributes["MultiProcessorCount"])


def blocks(items: int, per_block: int) -> int:
    """How many blocks cover `items`."""
    return -(-items // per_block)


def ints(*values: int) -> tuple[np.int32, ...]:
    """Kernel arguments of type `int`. CuPy passes a bare Python integer as `long long`."""
    return tuple(np.int32(value) for value in values)


def captured(work: Callable[[], None]) -> Any:
    """Run `work` once, which loads its kernels, and return a graph that does the same launches again."""
    work()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        try:
            work()
        finally:
            graph = stream.end_capture()
    return graph


def _allocate_mapped(size: int) -> Any:
    memory = cupy.cuda.PinnedMemory(size, runtime.hostAllocMapped | runtime.hostAllocPortable)
    return cupy.cuda.PinnedMemoryPointer(memory, 0)


class CudaBackend:
    """See `Backend`."""

    name = "cuda"

    def __init__(self) -> None:
        if int(cupy.cuda.Device().compute_capability) < 75:
            raise RuntimeError("the GPU is older than compute capability 7.5")
        # Freeing pinned memory waits for the whole device. A pool keeps that away from running pipelines.
        self._pinned = cupy.cuda.PinnedMemoryPool(_allocate_mapped)
        # A driver without NVRTC must be found now, and not at the first model.
        cupy.RawKernel('extern "C" __global__ void probe() {}', "probe")((1,), (1,), ())
        cupy.cuda.get_current_stream().synchronize()

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return cupy.zeros(shape, dtype)

    def upload(self, array: NDArray[Any]) -> Array:
        target = cupy.empty(array.shape, array.dtype)
        target.set(np.ascontiguousarray(array))
        return target

    def adopt(self, array: Array) -> Array:
        if on_device(array):
            return cupy.asarray(array)
        # The GPU transposes far faster than the host.
        if np.isfortran(array):
            return self.adopt(array.T).T
        is_large = array.nbytes >= cuda_upload.LEAST_BYTES
        return cuda_upload.upload_in_parts(np.ascontiguousarray(array)) if is_large else self.upload(array)

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get())

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            # The pool, the runtime, the driver and cuBLAS each have their own error for it.
            if not any(sign in repr(error) for sign in _OUT_OF_MEMORY):
                raise
            traceback.clear_frames(error.__traceback__)  # They hold the work's arrays.
            self.release()
            raise DeviceMemoryError(
                f"The GPU has too little free memory for this work ({error}). Use fewer rows, features or "
                "trees, end other programs on the GPU, or use the back end cpu."
            ) from None

    def release(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()

    def shared(self, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[NDArray[Any], Array]:
        count = math.prod(shape)
        size = count * np.dtype(dtype).itemsize
        pinned = self._pinned.malloc(size)
        host = np.frombuffer(pinned, dtype, count).reshape(shape)
        host[...] = 0
        # With unified addressing, the host's pointer to mapped memory is also the device's.
        memory = cupy.cuda.UnownedMemory(pinned.ptr, size, pinned, cupy.cuda.Device().id)
        return host, cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))

    def together(self, steps: Sequence[Step]) -> Step:
        first, *others = steps
        if not others:
            return first
        forked = cupy.cuda.Event(disable_timing=True)
        lanes = [
            (step, cupy.cuda.Stream(non_blocking=True), cupy.cuda.Event(disable_timing=True))
            for step in others
        ]

        def run(hops: int) -> None:
            main = cupy.cuda.get_current_stream()
            forked.record(main)
            first(hops)
            for step, stream, done in lanes:
                stream.wait_event(forked)
                with stream:
                    step(hops)
                done.record(stream)
                main.wait_event(done)

        return run

    def program(self, step: Step, *, live: bool) -> Program:
        from nervelane.kernels.backends.graph.cuda import HopGraph

        # The buffers were filled on the caller's stream, which the new one doesn't wait for.
        cupy.cuda.get_current_stream().synchronize()
        stream = cupy.cuda.Stream(non_blocking=True)
        if live:
            graph = HopGraph(step, stream, *self.shared((1,), np.int64))
            return Program(graph.launch, graph.wait, graph.is_done)

        def launch(hops: int) -> None:
            with stream:
                step(hops)

        return Program(launch, stream.synchronize)

    def hardware(self) -> str:
        return str(runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())

    def devices(self) -> int:
        return int(runtime.getDeviceCount())

    def works(self) -> bool:
        try:
            cupy.cuda.Stream.null.synchronize()
        except runtime.CUDARuntimeError:
            return False
        return True
