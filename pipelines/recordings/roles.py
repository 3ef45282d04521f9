"""What a column is for, going by its name."""

import re
import unicodedata
from typing import Literal, TypeAlias

from nervelane.pipelines.channels import names

Role: TypeAlias = Literal["signal", "time", "counter", "trigger", "label", "repetition", "segment", "other"]

RATE_NAMES = ("fs", "sfreq", "srate", "samplerate", "samplingrate", "samplingfrequency")
"""Of a variable or a column that holds the sampling rate, as `bare` spells them."""

_TIME_WORDS = r"(m|milli|micro)?sec(ond)?s?|ms|millis|micros|min(ute)?s?"
_NAMES: dict[Role, str] = {
    "time": r"(unix|lsl|elapsed|system|device|sample|original)?"
    r"(t|ts|time|timestamps?|zeit|temps|tiempo|tempo|時間|时间|時刻)"
    rf"((in)?(s|us|ns|{_TIME_WORDS})|formatted|unix)?|{_TIME_WORDS}|date(time)?",
    "counter": r"(sample|package|packet|frame|row)s?(counter|count|index|idx|number|num|no|nr|id)?"
    r"|(eeg)?counter|index|idx|n|n?seq(uence)?(number)?|unnamed0",
    "trigger": r"(hardware)?(trig(ger)?|stim?|status|marker|event|annotation)s?"
    r"(channel|column|code|id|value(int)?|stream|hardware)?\d*|elements",
    "label": r"(label|class|gesture|movement|target|condition|(re)?stimulus)(e?s|id|name|label)?"
    r"|klasse|classe|clase|geste|gesto|etiquette|etiqueta",
    "repetition": r"reps?|(re)?repetitions?|wiederholung|repeticion",
    "segment": r"segments?",
    "other": r"(subject|participant|session|trial|run|block)(id|number|no)?|id|notes?|comments?|notused\d*"
    r"|other\d*|(accel|analog|digital)channel\w*|(acc|gyro?|mag)[xyz]|(force|angle|torque|glove)\d*"
    r"|" + "|".join(RATE_NAMES),
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _NAMES.items()}
_SAYS_SIGNAL = re.compile(r"(ch|chan|channel|electrode)\d+|.*(eeg|emg|ecg|eog|exg).*")


def bare(name: str) -> str:
    """`name` without case, accents, spaces and punctuation."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", name).casefold() if letter.isalnum())


def role_of(name: str) -> Role:
    """Anything that isn't known to be something else is signal."""
    text = bare(name)
    for role, pattern in _PATTERNS.items():
        if pattern.fullmatch(text):
            return role
    # The Muse's auxiliary inputs take an electrode.
    return "signal" if names.is_signal(name) or text in ("rightaux", "leftaux") else "other"


def says_signal(name: str) -> bool:
    """Whether the name leaves no doubt, so that the values needn't look like a signal."""
    return _SAYS_SIGNAL.fullmatch(bare(name)) is not None
