"""A folder with a file for each class and repetition."""

import dataclasses
import functools
import json
import logging
import os
import re
from pathlib import Path

import numpy as np

from nervelane.pipelines.channels import names
from nervelane.pipelines.channels.matching import RATE_TOLERANCE
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.common.text import open_text
from nervelane.pipelines.recordings.assemble import explained
from nervelane.pipelines.recordings.contents import Column, Contents, Event, joined
from nervelane.pipelines.recordings.labels import label_text
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.reader import FORMATS, open_source

logger = logging.getLogger(__name__)

_USUAL_PATTERNS = (
    "C_{label}_R_{rep}_emg.csv",
    "R_{rep}_C_{label}_emg.csv",
    "C_{label}_R_{rep}.*",
    "R_{rep}_C_{label}.*",
)
_FIELDS = {
    "{label}": r"(?P<label>[^/]+?)",
    "{class}": r"(?P<label>[^/]+?)",
    "{rep}": r"(?P<rep>[0-9]{1,9})(?![0-9])",
    "*": r"[^/]*?",
}
_MOST_WILDCARDS = 4
"""Matching takes a time that grows as a power of this."""
_MOST_FILES = 100_000


def read(path: Path, options: ReadOptions) -> Contents:
    name = path.resolve().name
    matches = _matches(name, path, options.pattern)
    for_file = options.model_copy(update={"pattern": None})
    parts, class_names = [], functools.cache(_class_names)
    for match in matches:
        part = dataclasses.replace(open_source(path / match.string, for_file), name=match.string)
        if not part.samples:
            raise RecordingError(f"{part.name} in {name} holds no samples.")
        fields = match.groupdict()
        repetition = int(fields["rep"]) if "rep" in fields else None
        if "label" in fields:
            label = class_names((path / match.string).parent).get(fields["label"], fields["label"])
            part = dataclasses.replace(part, events=[Event(0, part.samples, label_text(label), repetition)])
        elif repetition is not None:
            part = _with_repetition(part, repetition)
        parts.append(part)
        _check_alike(name, parts[0], part, options)
    source = joined(name, parts)
    if "label" not in matches[0].groupdict():
        return source
    columns = [_unless_label(column, number, parts) for number, column in enumerate(source.columns)]
    return dataclasses.replace(source, columns=columns, labels_chosen=options.label_column is None)


def _matches(name: str, path: Path, pattern: str | None) -> list[re.Match[str]]:
    """The pattern is compared with what the folder holds, so it can't reach outside."""
    files = []
    for folder, folders, entries in os.walk(path):
        inside = Path(folder).relative_to(path)
        shallow = len(inside.parts) < (pattern or "/").count("/")
        folders[:] = [child for child in folders if shallow and not child.startswith(".")]
        files += [
            (inside / e).as_posix() for e in entries if Path(e).suffix.lower() in FORMATS and e[0] != "."
        ]
        if len(files) > _MOST_FILES:
            raise RecordingError(f"The folder {name} holds more than {_MOST_FILES} recordings.")
    files = [file for file in files if not file.endswith("_events.tsv")]
    files.sort(key=lambda file: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), file))
    for candidate in [pattern] if pattern else _USUAL_PATTERNS:
        if matches := list(filter(None, map(_compiled(candidate).fullmatch, files))):
            matched = {match.string for match in matches}
            if others := [file for file in files if file not in matched]:
                logger.warning(
                    "In %s, these don't match %s and are left out: %s.", name, candidate, listed(others, 4)
                )
            return matches
    problem = f"No file in {name} matches {pattern}" if pattern else f"{name} is a folder"
    raise RecordingError(
        f"{problem}. It holds {listed(files, 4) or 'no recordings'}. Describe their names with --pattern, "
        "such as R_{rep}_C_{label}.csv or {label}/{rep}.csv."
    )


def _class_names(folder: Path) -> dict[str, str]:
    """The names that LibEMG's recorder keeps beside its files, by the classes' numbers."""
    for name in ("collection_details.json", "metadata.json"):
        if not (file := folder / name).is_file():
            continue
        with open_text(file) as text, explained(name):
            about = json.load(text)
        entries = about.values() if isinstance(about, dict) else ()
        if entries and isinstance(about.get("class_map"), dict):
            return {number: str(label) for number, label in about["class_map"].items()}
        named = [
            each for each in entries if isinstance(each, dict) and {"class_idx", "class_name"} <= set(each)
        ]
        return {str(each["class_idx"]): str(each["class_name"]) for each in named}
    return {}


def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\{[^{}]*\}|\*)", pattern)
    fields = [_FIELDS.get(piece) for piece in pieces[1::2]]
    named = [field for field in fields if field != _FIELDS["*"]]
    if None in fields or len(set(named)) < len(named) or len(fields) - len(named) > _MOST_WILDCARDS:
        raise RecordingError(
            f'"{pattern}" is not a pattern. It may have {{label}} and {{rep}} once each, '
            f"and * up to {_MOST_WILDCARDS} times."
        )
    return re.compile("".join(_FIELDS.get(piece, re.escape(piece)) for piece in pieces), re.IGNORECASE)


def _check_alike(name: str, first: Contents, part: Contents, options: ReadOptions) -> None:
    layouts = [[(names.key(column.name), column.unit) for column in each.columns] for each in (first, part)]
    if layouts[0] != layouts[1]:
        found = [
            f"{each.name} has {len(each.columns)} "
            f"({listed(f'{column.name} {column.unit}'.strip() or 'unnamed' for column in each.columns)})"
            for each in (first, part)
        ]
        raise RecordingError(
            f"The files of {name} differ in their columns: {found[0]}, but {found[1]}. Narrow --pattern."
        )
    rates = [each.rate_hz or 0.0 for each in (first, part)]
    if options.rate_hz is None and abs(rates[0] - rates[1]) > RATE_TOLERANCE * rates[0]:
        raise RecordingError(
            f"The files of {name} differ in rate: {first.name} has {rates[0]:g} Hz, but {part.name} has "
            f"{rates[1]:g}. Narrow --pattern, or give the true rate with --rate."
        )


def _with_repetition(part: Contents, repetition: int) -> Contents:
    """The file has its own labels, and its name gives their repetition."""
    own = [dataclasses.replace(c, role="other") if c.role == "repetition" else c for c in part.columns]
    numbers = np.broadcast_to(repetition, part.samples)
    return dataclasses.replace(
        part,
        columns=[*own, Column("{rep}", "repetition", texts=numbers, error="{rep} is not a channel.")],
        events=[event._replace(repetition=repetition) for event in part.events],
    )


def _unless_label(column: Column, number: int, parts: list[Contents]) -> Column:
    """A column that is constant in each file, but not the same in all, repeats what the names say."""
    if column.role != "signal" or column.name:
        return column
    levels = set()
    for part in parts:
        values = part.read(0, min(part.samples, 1000), [number])
        if values.min() != values.max():
            return column
        levels.add(values.min())
    doubt = (
        f"Column {number} is constant in each file, like a label, so it is left out. --channels can name it."
    )
    return dataclasses.replace(column, role="other", doubt=doubt) if len(levels) > 1 else column
