"""What a channel's name says about it."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.common.settings import listed

_NUMBERED = re.compile(r"ch\d+")
_SIGNAL_TYPES = re.compile(r"eeg|emg|eog|[hv]eog|ecg|ekg|exg|ecog|seeg|ieeg|lfp|dbs")
ELECTRODE = r"(?:fp|af|f[ct]?|cp?|tp?|po?|[oian]|m)(?:\d\d?h?|z)"
_BAND = r"(?:delta|theta|alpha|beta|gamma)"
_OTHER = re.compile(
    r"((hardware)?(trig(ger)?|stim?|status|marker|event)s?(channel|code|id|value|stream|hardware|index|type)?"
    r"|(sample|package|packet|frame)?(counter|index)|(sample|package|packet|frame)(count|num(ber)?)"
    r"|time(stamps?)?|(right|left)?aux|misc|analog|acc(el(erometer)?)?[xyz]?|gyro(scope)?[xyz]?|ppg"
    r"|battery(level|percent)?|interpolated?|validation(indicator)?|flags?"
    r"|(raw)?[ce]q([a-z]{1,2}[\dz]|overall)?|(signal|contact)?quality\w*|impedance\w*"
    r"|epoch|subframe|rssi|roll|pitch|yaw|temperature|headbandon|attention|meditation"
    rf"|(low|mid|high)?{_BAND}|(hsi|isgood|{_BAND}){ELECTRODE}|{ELECTRODE}{_BAND}[lh]?)\d*"
)
# Not `acc` or `mag` without an axis, which are also a part of the brain and the adductor magnus.
_OTHER_WORDS = re.compile(
    r"\b(accel(erometer|eration)?|gyro?(scope)?[xyz]?|magnetometer|imu|quat(ernion)?|orientation|euler"
    r"|(acc|mag)( (ln|wr))? ?[xyz]|batt(ery)?|counter|timestamp|quality|impedance|cq|interpolated|ppg"
    rf"|events?|markers?|trigger|status|band ?power|{_BAND} (power|abs(olute)?|rel(ative)?))\b"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_DECORATED = re.compile(rf"(?:eeg[-:.]?|raw)?({ELECTRODE}(?:-{ELECTRODE})?)(?:-ref)?")


@functools.lru_cache(4 * MOST_CHANNELS)
def key(name: str) -> str:
    """The form in which names are compared: `C3..`, ` c3`, `C_3`, `EEG C3-REF` and `C3` are one channel."""
    text = re.sub(r"[\s_]", "", unicodedata.normalize("NFC", name)).rstrip(".").casefold()
    return electrode[1] if (electrode := _DECORATED.fullmatch(text)) else text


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
    """False for triggers, counters, motion, band powers and the like, going by their name or their type."""
    return not _says_other(name) and not _says_other(kind)


def words(name: str) -> list[str]:
    """Those of `EMG_CH1 leftArm` are emg, ch, 1, left and arm."""
    return [word.lower() for word in _WORD.findall(name)]


def _says_other(text: str) -> bool:
    whole = re.sub(r"[\W_]", "", text.casefold())
    return bool(_OTHER.fullmatch(whole) or _OTHER_WORDS.search(" ".join(words(text))))


def is_signal_type(kind: str) -> bool:
    """Whether `kind`, the type of a stream or a channel, is a biopotential such as EEG or EMG."""
    return _SIGNAL_TYPES.fullmatch(kind.strip().casefold()) is not None
