import contextlib
import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from nervelane.kernels.backends import Array
from nervelane.kernels.ops.fastica import Options

host_threads = contextlib.nullcontext

_LEAST_FLOAT32_TOLERANCE = 1e-5


def rotate(
    white: Array, start: NDArray[np.float64], options: Options
) -> tuple[NDArray[np.float64], int, bool]:
    symmetric = options.algorithm == "symmetric"
    # float32 takes a third of the time, and its rounding is far under the usual tolerance. Cubes overflow it.
    dtype = (
        np.float32
        if symmetric and options.contrast == "logcosh" and options.tolerance >= _LEAST_FLOAT32_TOLERANCE
        else np.float64
    )
    ica = FastICA(
        algorithm="parallel" if symmetric else "deflation",
        whiten=False,
        fun=options.contrast,
        max_iter=options.max_iterations,
        tol=options.tolerance,
        w_init=start.astype(dtype),
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        ica.fit(np.asfortranarray(white, dtype))
    warned = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    left, _, right = np.linalg.svd(ica.components_.astype(np.float64))  # Orthogonal in float64 again.
    # scikit-learn doesn't warn for deflation.
    return left @ right, ica.n_iter_, not warned if symmetric else ica.n_iter_ < options.max_iterations
