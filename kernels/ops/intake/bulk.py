"""The host's pass over a long chunk. One core can't copy samples as fast as a GPU decodes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parallel import THREADS, spread
from nervelane.kernels.ops.intake import LEAST_SHARE_VALUES, OFFSET
from nervelane.kernels.ops.intake.host import ADMIT, SIGNATURES, admit


@compiled(*SIGNATURES.values(), _nrt=False)
def _admit_without_gil(
    samples: Any,
    start: int,
    stop: int,
    position: int,
    columns: Any,
    terms: Any,
    ring: Any,
    invalid: Any,
    rows: Any,
) -> Any:
    return admit(samples, start, stop, position, columns, terms, ring, invalid, rows)


def admit_on_threads(
    samples: NDArray[Any],
    start: int,
    stop: int,
    position: int,
    columns: NDArray[np.int64],
    terms: NDArray[np.float64],
    *targets: NDArray[Any],
) -> int:
    """The same as `admit`. Rows depend on those before only through the offsets and invalid values."""
    admit_here = ADMIT[samples.dtype]
    shares = min((stop - start) * len(columns) // LEAST_SHARE_VALUES, THREADS)
    if np.isnan(terms[OFFSET]).any():
        admit_here(samples, start, start + 1, position, columns, terms, *targets)  # It sets the offsets.
    if shares > 1 and not np.isnan(terms[OFFSET]).any():

        def work(*span: int) -> tuple[int, NDArray[np.float64]]:
            first, last = ((stop - start) * share // shares for share in span)
            own, rows = terms.copy(), (start + first, start + last, position + first)
            return _admit_without_gil(samples, *rows, columns, own, *targets), own

        done = spread(work, shares)
        if not any(invalid for invalid, _ in done):
            terms[...] = done[-1][1]
            return 0
    return int(admit_here(samples, start, stop, position, columns, terms, *targets))
