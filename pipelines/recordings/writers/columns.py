"""A recording's channels and targets side by side, as the writers store them."""

import logging
import unicodedata

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import names
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.recording import Recording

logger = logging.getLogger(__name__)


def read_columns(recording: Recording, start: int, stop: int) -> NDArray[np.float64]:
    """(samples, channels + targets), in an array of its own."""
    return np.concatenate(
        [recording.read(start, stop), recording.read_targets(start, stop)], 1, dtype=np.float64
    )


def column_names(recording: Recording, file_name: str, longest: int = 256) -> tuple[str, ...]:
    """Distinct names in printable ASCII, which both formats ask for. Warns of those that change."""
    given = (*recording.channels, *recording.targets)
    plain = ["".join(c for c in unicodedata.normalize("NFKD", name) if " " <= c <= "~") for name in given]
    found = names.complete([name[:longest].strip() for name in plain], len(plain))
    if max(map(len, found)) > longest:  # Names that were cut to the same start need room for a number.
        found = names.complete([name[: longest - 5].strip() for name in plain], len(plain))
    if changed := [f'"{old}" as "{new}"' for old, new in zip(given, found, strict=True) if old != new]:
        logger.warning("%s can't hold some names. It has %s.", file_name, listed(changed, 4))
    return found
