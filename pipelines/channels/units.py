"""Units, however they are spelt. Signals are in microvolts, or in counts where the unit is unknown."""

import math
import re
from typing import Literal, TypeAlias

Unit: TypeAlias = Literal["uV", "counts"]

_PREFIXES = {"": 1e6, "m": 1e3, "milli": 1e3, "u": 1.0, "μ": 1.0, "micro": 1.0, "n": 1e-3, "nano": 1e-3}
_VOLTS = re.compile(r"(|m|milli|u|μ|micro|n|nano)[ _-]?(?:v|volts?)")
# The player of MNE-LSL writes the power of ten.
_POWERS = {"0": 1e6, "-3": 1e3, "-6": 1.0, "-9": 1e-3}
_STEP = re.compile(r"(\d+\.?\d*(?:e[+-]?\d{1,2})?) ?([a-zμ]+)", re.ASCII)
_COUNTS = {"count", "counts", "adc", "lsb", "raw", "bits"}
_FOREIGN = re.compile(
    r"([km]?g|n|n[ .*·]?[mc]?m|[mc]?m|deg(rees?)?|°|rad|gauss|[uμ]t)(/\(?s(ec)?(\^?2|²|/s)?\)?)?"
    r"|dps|%|°[cf]|deg ?[cf]|hz|bpm|k?ohms?|k?ω|k?pa|lbs?|microsiemens"
)


def microvolts_per(unit: str) -> float | None:
    """How many microvolts one `unit` is, or None if it isn't a voltage. `0.195 uV` is a converter's step."""
    text = unit.strip().strip("[]()").casefold()  # Also turns the micro sign into a Greek mu.
    if match := _VOLTS.fullmatch(text):
        return _PREFIXES[match[1]]
    if (step := _STEP.fullmatch(text)) and (match := _VOLTS.fullmatch(step[2])):
        microvolts = float(step[1]) * _PREFIXES[match[1]]
        return microvolts if 1e-9 <= microvolts <= 1e9 else None
    return _POWERS.get(text)


def scaled(unit: str, factor: str) -> str:
    """The unit of a channel with this `scaling_factor`, as a step. One with a factor and no unit is in µV.

    Counts, and a unit that is a step already, say all there is to say.
    """
    try:
        size = float(factor)
    except ValueError:
        return unit
    microvolts = microvolts_per(unit) if unit.strip() else 1.0
    if size == 1 or not 0 < size < math.inf or not microvolts or _STEP.fullmatch(unit.strip().casefold()):
        return unit
    return f"{size * microvolts!r}uV"


def is_counts(unit: str) -> bool:
    """Whether `unit` says that the values are raw converter counts."""
    return unit.strip().casefold() in _COUNTS


def is_foreign(unit: str) -> bool:
    """Whether `unit` is that of a force, a motion or another thing that is recorded beside a signal."""
    return _FOREIGN.fullmatch(unit.strip().casefold()) is not None


def check_unit(unit: str) -> str:
    """`unit`, if a user may give it. Raises `ValueError` otherwise."""
    if microvolts_per(unit) is None and not is_counts(unit):
        raise ValueError(f'"{unit}" is not a unit. Use V, mV, uV, nV or counts, or a step such as 0.195uV')
    return unit
