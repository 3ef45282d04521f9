import contextlib
import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from nervelane.kernels.backend import Array
from nervelane.kernels.fastica import Options

host_threads = contextlib.nullcontext


def rotate(
    white: Array, start: NDArray[np.float64], options: Options
) -> tuple[NDArray[np.float64], int, bool]:
    symmetric = options.algorithm == "symmetric"
    ica = FastICA(
        algorithm="parallel" if symmetric else "deflation",
        whiten=False,
        fun=options.contrast,
        max_iter=options.max_iterations,
        tol=options.tolerance,
        w_init=start,
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        ica.fit(np.asfortranarray(white))
    warned = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    # scikit-learn doesn't warn for deflation.
    return ica.components_, ica.n_iter_, not warned if symmetric else ica.n_iter_ < options.max_iterations
