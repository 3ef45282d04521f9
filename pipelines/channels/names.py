"""What a channel's name says about it."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from nervelane.pipelines.limits import MOST_CHANNELS
from nervelane.pipelines.settings import listed

_NUMBERED = re.compile(r"ch\d+")
_SIGNAL_TYPES = re.compile(r"eeg|emg|eog|[hv]eog|ecg|ekg|exg|ecog|seeg|ieeg|lfp|dbs")
_OTHER = re.compile(
    r"(trig(ger)?s?|stim?|status|markers?|events?|(sample|package|packet)?(counter|index)|time(stamps?)?"
    r"|(right|left)?aux|misc|analog|acc(el(erometer)?)?[xyz]?|gyro(scope)?[xyz]?|ppg|battery)\d*"
)


@functools.lru_cache(4 * MOST_CHANNELS)
def key(name: str) -> str:
    """The form in which names are compared: `C3..`, ` c3`, `C_3` and `C3` are one channel."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFC", name)).rstrip(".").casefold()


def columns_of(wanted: Sequence[str], channels: Sequence[str]) -> list[int]:
    """The columns of channels that the user named. Raises `ValueError` for one that is missing."""
    places = {key(name): column for column, name in enumerate(channels)}
    if missing := [name for name in wanted if key(name) not in places]:
        raise ValueError(f"there is no channel {listed(missing)} among {listed(channels)}")
    return sorted({places[key(name)] for name in wanted})


def numbered(count: int) -> tuple[str, ...]:
    """The names of channels that have none."""
    return tuple(f"ch{number}" for number in range(1, count + 1))


def is_numbered(name: str) -> bool:
    """Whether `name` only gives a position."""
    return _NUMBERED.fullmatch(key(name)) is not None


def complete(labels: Sequence[str], count: int) -> tuple[str, ...]:
    """`count` distinct names: the labels where there are any, and numbered names for the rest."""
    padded = [*labels[:count], *[""] * (count - len(labels))]
    names = [
        label if key(label) else fallback for label, fallback in zip(padded, numbered(count), strict=True)
    ]
    taken = {key(name) for name in names}
    repeated = {name for name, uses in Counter(map(key, names)).items() if uses > 1}
    for index, name in enumerate(names):
        if key(name) in repeated:
            suffix = next(number for number in range(2 * count) if key(f"{name}-{number}") not in taken)
            names[index] = f"{name}-{suffix}"
            taken.add(key(names[index]))
    return tuple(names)


def is_signal(name: str, kind: str = "") -> bool:
    """False for trigger, counter, motion and auxiliary channels, going by their type or else their name."""
    kind, name = (re.sub(r"[\W_]", "", text.casefold()) for text in (kind, name))
    if _OTHER.fullmatch(name):
        return False
    return bool(_SIGNAL_TYPES.fullmatch(kind)) or not _OTHER.fullmatch(kind)


def is_signal_type(kind: str) -> bool:
    """Whether `kind`, the type of a stream or a channel, is a biopotential such as EEG or EMG."""
    return _SIGNAL_TYPES.fullmatch(kind.strip().casefold()) is not None
