"""Large copies to the GPU. The driver stages pageable memory on one thread, which is slower than the bus."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array

_CHUNK_BYTES = 2 << 20
_THREADS = 4
LEAST_BYTES = _THREADS * _CHUNK_BYTES

_own = threading.local()


def upload_in_parts(array: NDArray[Any]) -> Array:
    """A copy of a C-contiguous array. Each thread carries chunks through a pinned buffer of its own."""
    target, device = cupy.empty(array.shape, array.dtype), cupy.cuda.Device().id
    source_bytes, target_bytes = array.reshape(-1).view(np.uint8), target.reshape(-1).view(np.uint8)
    cupy.cuda.get_current_stream().synchronize()  # Earlier work may still use the pool's memory.

    def carry(start: int) -> None:
        chunk = source_bytes[start : start + _CHUNK_BYTES]
        with cupy.cuda.Device(device):
            if getattr(_own, "device", None) != device:
                memory = cupy.cuda.alloc_pinned_memory(_CHUNK_BYTES)
                _own.buffer = np.frombuffer(memory, np.uint8)
                _own.stream = cupy.cuda.Stream(non_blocking=True)
                _own.device = device
            staged = _own.buffer[: len(chunk)]
            staged[:] = chunk
            target_bytes[start : start + len(chunk)].set(staged, _own.stream)
            _own.stream.synchronize()

    list(_carriers().map(carry, range(0, array.nbytes, _CHUNK_BYTES)))
    return target


@functools.cache
def _carriers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "upload")
