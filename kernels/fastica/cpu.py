import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from nervelane.kernels.backend import Array


def rotate(
    white: Array, start: NDArray[np.float64], max_iterations: int, tolerance: float
) -> tuple[NDArray[np.float64], int, bool]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        ica = FastICA(whiten=False, w_init=start, max_iter=max_iterations, tol=tolerance).fit(white.T)
    converged = not any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    return ica.components_, ica.n_iter_, converged
