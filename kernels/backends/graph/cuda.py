import ctypes
import platform
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.cuda import load_kernel
from nervelane.kernels.backends.graph.native import CALL

# Polling holds the GIL, so it is brief. It also relies on loads staying in order, which only x86 promises.
_POLLS = 500 if platform.machine().lower() in ("x86_64", "amd64") else 0
_announce = load_kernel(__file__, "announce")
DRIVER = ctypes.CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
_LAUNCH = ctypes.cast(DRIVER.cuGraphLaunch, ctypes.c_void_p).value


class HopGraph:
    """A step for one hop, captured on `stream`. It has been run when the constructor returns."""

    def __init__(self, step: Step, stream: Any, finished: NDArray[np.int64], pinned_finished: Array) -> None:
        self._stream, self._finished, self._launched = stream, finished.data, 0
        counter = cupy.zeros(1, np.int64)
        self._in_use = (step, counter, pinned_finished)  # The graph holds only their addresses.
        cupy.cuda.get_current_stream().synchronize()
        with stream:
            step(1)  # Loads the kernels, which can't be done during a capture.
            stream.synchronize()
            stream.begin_capture()
            try:
                step(1)
                _announce((1,), (1,), (counter, pinned_finished))
            finally:
                self._graph = stream.end_capture()
        self._handles = (_LAUNCH, self._graph.graphExec, stream.ptr)
        self.launch(1)
        stream.synchronize()

    def launch(self, hops: int) -> None:
        """Start the next hop. `hops` is always 1.

        With cold caches, the way through CuPy and the runtime adds a tenth to a hop. It is the second resort,
        which gives a new thread its context, or raises the error.
        """
        if CALL(*self._handles):
            self._graph.launch(self._stream)
        self._launched += 1

    def is_done(self) -> bool:
        """Whether the hop has announced itself. One that faults never does."""
        return bool(self._finished[0] == self._launched)

    def wait(self) -> None:
        """Return when the hop's results can be read.

        After a pause, the driver's own wait takes longer than a whole small hop, so it is the second resort.
        A hop that faults never announces itself, and the driver then raises the error.
        """
        finished, launched, polls = self._finished, self._launched, _POLLS
        while polls:
            if finished[0] == launched:
                return
            polls -= 1
        self._stream.synchronize()
