"""What a back end offers, and the one place where it is chosen."""

import contextlib
import functools
import importlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nervelane.kernels.backends import compiling
from nervelane.kernels.errors import BackendError, DataError

log = logging.getLogger(__name__)

Array: TypeAlias = Any
"""An array in the back end's memory: CuPy on `cuda`, NumPy on `cpu`."""

Step: TypeAlias = Callable[[int], None]
"""A kernel bound to its buffers. Its argument is the number of hops to process."""

LIVE_OPERATIONS = (
    "intake.host",
    "intake",
    "repair",
    "project",
    "trees.layout",
    "trees",
    "vote",
    "linear",
    "iir",
    "contrast",
    "covariance",
    "tangent",
    "hudgins",
    "likeness",
    "quality",
)
"""Those of the usual presets. With an empty cache, the spare cores compile them from the end.

A name with a dot is a module that runs on the host, on either back end.
"""


class Program(NamedTuple):
    """Between `launch` and `wait`, the host is free to do what doesn't depend on the results."""

    launch: Step
    wait: Callable[[], object]
    is_done: Callable[[], bool] | None = None
    """Whether `wait` would return at once. Only a live program that runs beside the host has it."""


class Backend(Protocol):
    """Memory and scheduling for one kind of processor."""

    name: str

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """A new array in the back end's memory."""

    def upload(self, array: NDArray[Any]) -> Array:
        """A C-contiguous copy of a host array."""

    def adopt(self, array: Array) -> Array:
        """A host or device array in the back end's memory, for reading. It is copied only if elsewhere."""

    def download(self, array: Array) -> NDArray[Any]:
        """A host copy."""

    def batch(self) -> contextlib.AbstractContextManager[None]:
        """Around work that allocates much, such as training. It raises `DeviceMemoryError` if it must."""

    def release(self) -> None:
        """Give the memory that earlier work has left in the pool back, for other processes."""

    def shared(self, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[NDArray[Any], Array]:
        """One zeroed buffer, as the host sees it and as kernels see it. On CUDA it is pinned."""

    def together(self, steps: Sequence[Step]) -> Step:
        """A step that runs independent steps, at the same time where the hardware can."""

    def program(self, step: Step, *, live: bool) -> Program:
        """A way to run `step`. A live program has been run once, so its first real hop is as fast as any."""

    def hardware(self) -> str:
        """The processor's name."""

    def devices(self) -> int:
        """How many processors of this kind there are."""

    def works(self) -> bool:
        """False once a fault has made the back end unusable for this process."""


def on_device(array: object) -> bool:
    """Whether this is an array in a GPU's memory."""
    return hasattr(array, "__cuda_array_interface__")


def checked_rows(backend: Backend, rows: Array) -> Array:
    """A host or device array of (rows, features) as finite, C-contiguous float32 in the back end's memory."""
    with np.errstate(over="ignore"):
        rows = backend.adopt(rows).astype(np.float32, order="C", copy=False)
    if not np.isfinite(rows).all():
        raise DataError(
            "The features hold NaN, inf or values too large for float32. Drop or fill those rows."
        )
    return rows


def in_order(steps: Sequence[Step]) -> Step:
    """A step that runs `steps` one after another."""

    def run(hops: int) -> None:
        for step in steps:
            step(hops)

    return run


def twin(backend: Backend, operation: str) -> ModuleType:
    """The module that implements the operation package `operation` on `backend`."""
    return importlib.import_module(f"{operation}.{backend.name}")


def compile_kernels(
    backend: Backend, *, every: bool = False, progress: Callable[[float, str], None] | None = None
) -> None:
    """Fill the cache with the kernels of the usual presets, or also with `every` one of Numba's."""
    modules = _usual_modules(backend.name)
    if every:
        modules += [module for module in _numba_modules() if module not in modules]
    if backend.name == "cpu":
        compiling.expect(modules)
    for done, module in enumerate(modules):
        if progress:
            progress(done / len(modules), compiling.short_name(module))
        importlib.import_module(module)


def compile_ahead() -> None:
    """If no kernel has been compiled yet, begin on the spare cores, while this process is still importing."""
    if compiling.has_empty_cache(Path(__file__).parent.parent / "ops/intake"):
        compiling.expect(_usual_modules("cpu"))
        compiling.work_ahead()


def load_live_kernels(backend: Backend) -> None:
    """Load those of the usual kernels that are cached. From here on, compiling holds up no hop."""
    compiling.leave_to_children()
    for module in _usual_modules(backend.name):
        with contextlib.suppress(compiling.NotCached), compiling.refused():
            importlib.import_module(module)


def _usual_modules(name: str) -> list[str]:
    modules = (each if "." in each else f"{each}.{name}" for each in LIVE_OPERATIONS)
    return [f"nervelane.kernels.ops.{module}" for module in modules]


def _numba_modules() -> list[str]:
    root = Path(__file__).parent.parent
    files = (file for file in sorted(root.rglob("*.py")) if b"\n@compiled(" in file.read_bytes())
    return [".".join(("nervelane.kernels", *file.relative_to(root).with_suffix("").parts)) for file in files]


@functools.cache
def get_backend(name: str = "auto") -> Backend:
    """The back end called `cuda` or `cpu`. `auto` takes CUDA when it works, and logs why when it doesn't."""
    if name == "cpu":
        from nervelane.kernels.backends.cpu import CpuBackend

        compiling.expect(_usual_modules(name))
        return CpuBackend()
    if name == "cuda":
        return _open_cuda()
    if name != "auto":
        raise BackendError(f'There is no back end "{name}". Choose auto, cuda or cpu.')
    try:
        return get_backend("cuda")
    except BackendError as error:
        log.info("Using the CPU back end. %s", error)
        return get_backend("cpu")


def _open_cuda() -> Backend:
    try:
        from nervelane.kernels.backends.cuda import CudaBackend

        return CudaBackend()
    except ModuleNotFoundError as error:
        raise BackendError(
            "CUDA is not available: CuPy is not installed. With an NVIDIA GPU, install Nervelane with the "
            "extra cuda12 or cuda13. Without one, use the back end cpu."
        ) from error
    except Exception as error:  # CuPy has no common base for driver, library and compiler failures.
        remedy = "End other programs on the GPU" if "out of memory" in str(error) else "Check the driver"
        raise BackendError(
            f"CUDA is not available: {str(error).strip()}. {remedy} (nvidia-smi), or use the back end cpu."
        ) from error
