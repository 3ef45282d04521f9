"""What the cells above a column say of it: its name, its unit and its rate."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nervelane.pipelines.channels import units
from nervelane.pipelines.recordings.text.numbers import is_missing, is_number
from nervelane.pipelines.recordings.timing import seconds_per

NUMBER = r"\d+(?:[.,]\d+)*(?:e[+-]?\d+)?"

_WIDE_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d\u3010\u3011", "()[][]")
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]:?")
_SUFFIXED = re.compile(r"(.+?)([ _/]|, ?)([^ _/,]+)")
_QUANTITY = re.compile(rf"[+-]?({NUMBER}) ?([^\W\d]+)", re.IGNORECASE)
_WITH_RATE = re.compile(
    rf"(.+?)\s*(?:[(\[]({NUMBER} ?k?hz|\d+[.,]\d+)[)\]]|[:@] ?({NUMBER} ?k?hz))", re.IGNORECASE
)
_NO_UNITS = ("no_units", "no units", "a.u.", "cal", "uncal", "-", "*")


@dataclass(frozen=True)
class Heading:
    """Each part is empty where the file doesn't give it."""

    name: str = ""
    unit: str = ""
    rate_hz: float | None = None
    samples: int | None = None
    is_signal: bool = True
    """False if a title says that it isn't."""
    alias: str = ""
    """What the header calls it, where a title gives it a better name."""


def to_number(text: str) -> float:
    """A rate or a period. 1,000 and 1.000 are a thousand only as Hz, which `to_hertz` reads."""
    whole, _, fraction = text.replace(",", ".").rpartition(".")
    return float(f"{whole.replace('.', '')}.{fraction}" if whole else fraction)


def to_hertz(text: str) -> float:
    """A number, with or without Hz or kHz."""
    number = re.sub(r"(?i)\s*k?hz", "", text)
    if "k" in text.casefold():
        return to_number(number) * 1000
    # Nothing is sampled at 1 Hz to three decimals, but Delsys's accelerometers are at 74.074.
    return to_number(re.sub(r"^(\d|\d\d(?=[.,]\d00))[.,](\d{3})$", r"\1\2", number))


def is_unit(text: str) -> bool:
    """Of a signal, of time, or of something that is recorded beside them."""
    text = _unit(text)
    return not is_number(text) and bool(
        units.microvolts_per(text) or units.is_counts(text) or seconds_per(text) or units.is_foreign(text)
    )


def describes(cells: Sequence[str]) -> bool:
    """Whether a row under the header has units, rates or counts of samples, and so is not the header."""
    filled = [_unit(cell) for cell in cells if not is_missing(cell)]
    telling = [cell for cell in filled if is_unit(cell) or _quantity(cell) or cell.casefold() in _NO_UNITS]
    has_volts = any(len(cell) > 1 and cell.isalpha() and units.microvolts_per(cell) for cell in telling)
    return not any(map(is_number, filled)) and (2 * len(telling) > len(filled) or has_volts)


def from_rows(
    header: Sequence[str], above: Sequence[Sequence[str]], below: Sequence[Sequence[str]]
) -> list[Heading]:
    """`below` are the rows that `describes` the columns. One of those `above` may name groups of them."""
    found = [_heading(cell) for cell in header]
    found += [Heading()] * (max(map(len, below), default=0) - len(found))
    # A stated unit goes before that of a range, such as 2.000 mV.
    for row in sorted(below, key=lambda row: any(map(_quantity, row))):
        for place, cell in enumerate(row):
            found[place] = _described(found[place], _unit(cell))
    return _told_apart(found, above)


def _unit(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_WIDE_BRACKETS).strip(" ()[]").replace("μ", "µ")


def _quantity(cell: str) -> re.Match[str] | None:
    match = _QUANTITY.fullmatch(cell.strip())
    return match if match and (is_unit(match[2]) or match[2].casefold() in ("khz", "samples")) else None


def _described(heading: Heading, cell: str) -> Heading:
    if match := _quantity(cell):
        if match[2].casefold().endswith("hz"):
            return replace(heading, rate_hz=to_hertz(cell.lstrip("+-")))
        cell = match[2] if units.microvolts_per(match[2]) else ""
    if heading.unit or cell.casefold() in _NO_UNITS or cell.endswith(("=", ":")):
        return heading
    return replace(heading, unit=cell)


def _heading(cell: str) -> Heading:
    """`EMG 1 (mV)`, `time_ms`, `EMG,uV`, `Time:512Hz` and `EMG 1 (2148.148)` say more than a name."""
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_WIDE_BRACKETS).split())
    if text.endswith("="):  # It says what the row is.
        return Heading()
    if match := _WITH_RATE.fullmatch(text):
        return replace(_heading(match[1]), rate_hz=to_hertz(match[2] or match[3]))
    if (match := _BRACKETED.fullmatch(text)) and match[1] and is_unit(match[2]):
        unit = _unit(match[2])
        return Heading(text, unit) if units.is_foreign(unit) else replace(_heading(match[1]), unit=unit)
    # A single letter only after a comma, since EOG_V is vertical; and not "raw".
    if (match := _SUFFIXED.fullmatch(text)) and (
        match[3].casefold() in ("uv", "μv", "mv", "ms", "us", "ns") or ("," in match[2] and is_unit(match[3]))
    ):
        return Heading(match[1], match[3])
    return Heading(text)


def _told_apart(found: list[Heading], above: Sequence[Sequence[str]]) -> list[Heading]:
    """Where every sensor has an `EMG 1`, the sensors' names are in a row above, at their first columns."""
    titles = [heading.name for heading in found if heading.name]
    if len(set(titles)) == len(titles):
        return found
    for row in reversed(above):
        group, named = "", []
        for place, heading in enumerate(found):
            group = (row[place].strip() if place < len(row) else "") or group
            named.append(f"{group}: {heading.name}" if heading.name and group else heading.name)
        if len(set(filter(None, named))) == len(titles) and not any(":" in cell for cell in row):
            return [replace(heading, name=name) for heading, name in zip(found, named, strict=True)]
    return found
