"""What the lines above a table say of its rate and its columns."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nervelane.pipelines.channels import names, units
from nervelane.pipelines.recordings.text.headings import NUMBER, Heading, is_unit, to_hertz, to_number
from nervelane.pipelines.recordings.timing import seconds_per

_GAP = r"[\s\"=:,;)\]]*"
_RATE = re.compile(
    r"(?:\b(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|sampling(?=:)|fs|srate|abtastrate)(?:\b|_(?=k?hz))"
    r"|^\W*frequency\b)"
    rf"[\s\"(\[]*(k?hz)?{_GAP}({NUMBER})\s*(k?hz)?",
    re.IGNORECASE | re.MULTILINE,
)
_PERIOD = re.compile(
    rf"({NUMBER}) ?(\w+) ?/ ?sample\b"
    rf"|(?:^\W*interval|\bsampl(?:e|ing)[ _](?:interval|period)){_GAP}({NUMBER}) ?(\w+)",
    re.IGNORECASE | re.MULTILINE,
)
_UNIT = re.compile(
    rf"(?:(?<!domain )\bunits?\b{_GAP}|\b(?:values|data|signals?|amplitudes?) (?:are |is )?in )"
    r"[(\[]?([^\s\",;)\]]+)",
    re.IGNORECASE,
)
_BARE = re.compile(r"\W*(frequency|interval)\b", re.IGNORECASE)
_SAMPLES = re.compile(rf"\bnumber of (?:points|samples){_GAP}(\d{{1,12}})\b", re.IGNORECASE)
_LABELLED = re.compile(r"\W*label:\s*(.+?)\s+sampling frequency", re.IGNORECASE)
LABELS = re.compile(r"\blabels: *([^,\n]+)", re.IGNORECASE)
"""The columns' names, in a title that stands in for a header."""
_CHANNEL_COUNT = re.compile(r"(\d{1,4}) channels?", re.IGNORECASE)
_BIOPOTENTIAL = re.compile(r"raw|e[emco]g|custom", re.IGNORECASE)


def rate_hz(lines: Sequence[str], *, is_timed: bool = False) -> float | None:
    """From a rate such as `Sample rate = 2e3 Hz`, or a period such as `0.5 msec/sample`.

    A bare `Frequency` or `Interval` may be a stimulus's, and doesn't count if the table `is_timed`.
    """
    text = "\n".join(line for line in lines if not (is_timed and _BARE.match(line)))
    if match := _RATE.search(text):
        return to_hertz(match[2] + (match[1] or match[3] or ""))
    for match in _PERIOD.finditer(text):
        if period_s := to_number(match[1] or match[3]) * (seconds_per(match[2] or match[4]) or 0):
            return float(f"{1 / period_s:.7g}")
    return None


def applied(headings: Sequence[Heading], lines: Sequence[str]) -> list[Heading]:
    """`headings` with all that the titles add."""
    lines = [line.strip(' \t,;"') for line in lines]
    found = _listed(_from_json(list(headings), lines), lines)
    if match := LABELS.search("\n".join(lines)):
        labels = match[1].split()
        if 0 <= len(found) - len(labels) <= 1 and not any(heading.name for heading in found):
            found[: len(labels)] = map(Heading, labels)
    own = {names.key(match[1]): line for line in lines if (match := _LABELLED.match(line))}
    shared = {m[1] for line in lines if not own for m in _UNIT.finditer(line) if units.microvolts_per(m[1])}
    shared = {unit for unit in shared if is_unit(unit)}
    for place, heading in enumerate(found):
        if line := own.get(names.key(heading.name)):
            unit, samples = _UNIT.search(line), _SAMPLES.search(line)
            found[place] = replace(
                heading,
                unit=heading.unit or (unit[1] if unit else ""),
                rate_hz=rate_hz([line]),
                samples=int(samples[1]) if samples else None,
            )
        elif len(shared) == 1 and not heading.unit:
            found[place] = replace(heading, unit=next(iter(shared)))
    return found


def _listed(found: list[Heading], lines: Sequence[str]) -> list[Heading]:
    """After `2 channels`, each has a line with its name and one with its unit. They are the last columns."""
    for number, line in enumerate(lines):
        if (match := _CHANNEL_COUNT.fullmatch(line)) and (count := int(match[1])) > 0:
            pairs = lines[number + 1 : number + 1 + 2 * count]
            places = [place for place, heading in enumerate(found) if heading.name] or range(len(found))
            if len(pairs) == 2 * count and count <= len(places) and any(map(is_unit, pairs[1::2])):
                for place, name, unit in zip(places[-count:], pairs[::2], pairs[1::2], strict=True):
                    found[place] = Heading(name, unit, alias=found[place].name)
    return found


def _from_json(found: list[Heading], lines: Sequence[str]) -> list[Heading]:
    """A comment with an object for each device, which lists its `column` names, as OpenSignals writes."""
    for line in lines:
        try:
            about = json.loads(line.lstrip("#% ").replace('""', '"') if '{""' in line else line.lstrip("#% "))
            parts = sorted(about.values(), key=lambda part: int(part.get("position", 0)))
            listed = [heading for part in parts for heading in _json_headings(part)]
        except (ValueError, AttributeError, KeyError, TypeError):
            continue
        if 0 < len(listed) <= len(found):
            return listed + found[len(listed) :]
    return found


def _json_headings(part: dict[str, Any]) -> list[Heading]:
    columns, sensors = list(map(str, part["column"])), list(map(str, part["sensor"]))
    kinds = [""] * (len(columns) - len(sensors)) + sensors
    unit = "mV" if part.get("convertedValues") else "counts"
    return [
        Heading(
            name, "uV" if unit == "mV" and "EEG" in kind else unit, is_signal=bool(_BIOPOTENTIAL.match(kind))
        )
        for name, kind in zip(columns, kinds, strict=True)
    ]
