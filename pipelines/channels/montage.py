"""Electrode names of the 10-20 system and its extensions."""

import re
from collections.abc import Sequence

from nervelane.pipelines.channels.names import key

_SCALP = re.compile(r"(fp|af|f|ft|fc|t|c|tp|cp|p|po|o|i)(z|\d{1,2})\b.*|eeg.*")


def looks_like_eeg(channels: Sequence[str]) -> bool:
    """Whether most channels are named after places on the scalp."""
    return 2 * sum(_SCALP.fullmatch(key(name)) is not None for name in channels) > len(channels)
