import cupy
import numpy as np
from cupy.cuda import cublas, runtime
from cupyx.scipy.linalg import solve_triangular

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, ints, load_kernel

_THREADS, _BINS = 256, 8
_ONE, _ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)
_peaks, _choose, _means, _peel, _shared = (
    load_kernel(__file__, name) for name in ("peaks", "choose", "means", "peel", "shared")
)


def prepared(signal: Array) -> Array:
    return signal.astype(np.float16)


def sources(signal: Array, filters: Array) -> Array:
    (samples, channels), (count, width) = signal.shape, filters.shape
    delays, halves = width // channels, filters.astype(np.float16, order="C")
    found = cupy.empty((samples, count), np.float32)
    found[: delays - 1] = 0
    handle, half = cupy.cuda.Device().cublas_handle, runtime.CUDA_R_16F
    cublas.setStream(handle, cupy.cuda.get_current_stream().ptr)
    # The stretches that end `delays` apart don't overlap, so they are a matrix as they lie. Each phase is one
    # product of a batch, and the first few phases have a row more than the others.
    rows, longer = divmod(samples - delays + 1, delays)
    for phase, phases, size in ((0, longer, rows + 1), (longer, delays - longer, rows)):
        if phases and size:
            cublas.gemmStridedBatchedEx(
                *(handle, cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, count, size, width, _ONE.ctypes.data),
                *(halves.data.ptr, half, width, 0),
                *(signal[phase:].data.ptr, half, width, channels, _ZERO.ctypes.data),
                *(found[phase + delays - 1 :].data.ptr, runtime.CUDA_R_32F, delays * count, count),
                *(phases, cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT),
            )
    return found


def whitening(covariance: Array) -> Array:
    return solve_triangular(cupy.linalg.cholesky(covariance), cupy.eye(len(covariance)), lower=True)


def peaks(values: Array, reach: int, margin: int, heights: Array, places: Array) -> None:
    columns, bins = heights.shape
    sizes = ints(len(values), columns, bins, reach, margin)
    _peaks((blocks(bins, _BINS), blocks(columns, WARP)), (WARP, _BINS), (values, heights, places, *sizes))


def choose(
    heights: Array,
    places: Array,
    taught_places: Array,
    taught_weights: Array,
    own: Array,
    sizes: Array,
    count: int,
    weights: Array,
    scores: Array,
) -> None:
    arrays = (heights, places, taught_places, taught_weights, own, sizes, weights, scores)
    _choose((len(heights),), (_THREADS,), (*arrays, *ints(heights.shape[1], count)))


def means(signal: Array, places: Array, weights: Array, back: int, found: Array) -> None:
    trains, width = found.shape
    sizes = ints(signal.shape[1], places.shape[1], width, back)
    _means((trains, blocks(width, _THREADS)), (_THREADS,), (signal, places, weights, found, *sizes))


def peel(signal: Array, places: Array, weights: Array, shapes: Array, back: int, bin_samples: int) -> None:
    sizes = ints(*signal.shape, *places.shape, shapes.shape[1], back, bin_samples)
    _peel((blocks(len(signal), bin_samples),), (_THREADS,), (signal, places, weights, shapes, *sizes))


def shared(places: Array, weights: Array, bin_samples: int, most_lag: int, found: Array) -> None:
    _shared(found.shape, (_THREADS,), (places, weights, found, *ints(places.shape[1], bin_samples, most_lag)))
