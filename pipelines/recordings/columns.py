"""Decides which columns of a file are its channels, and what they are called."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from nervelane.pipelines.channels import devices, names, units
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.contents import Column
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import bare
from nervelane.pipelines.recordings.selection import parse_range


class Choice(NamedTuple):
    """Columns by their numbers."""

    channels: list[int]
    targets: list[int]
    label: int | None
    """The one that the user named, if it is a column."""
    names: list[str]
    """Of every column, all different."""
    recorded_channels: int
    doubts: list[str]
    """Warnings about the columns that were left out."""


def choose(file_name: str, columns: Sequence[Column], options: ReadOptions) -> Choice:
    """The channels are those that the user named, or else all that look like signal."""
    titles = _names(columns, [])
    label = _find_one(columns, titles, options.label_column) if options.label_column else None
    targets = _find_all(file_name, columns, titles, options.targets or (), "--targets")
    free = [number for number in range(len(columns)) if number != label and number not in targets]
    usual, doubts = _usual_channels(columns, free)
    if not options.channels:
        if not usual:
            raise RecordingError(
                f"{file_name} has no column that looks like signal. It has {listed(titles) or 'none'}. "
                + " ".join([*doubts[:2], "Name the signal with --channels."])
            )
        return Choice(usual, targets, label, _names(columns, usual), len(usual), doubts)

    titles = _names(columns, usual)
    channels = _find_all(file_name, columns, titles, options.channels, "--channels")
    asked = {names.key(item) for item in options.channels}
    for number in channels:
        role = columns[number].role
        if number not in free:
            raise RecordingError(
                f'"{titles[number]}" of {file_name} holds the labels or a target, so it cannot '
                "be in --channels."
            )
        if role not in ("signal", "other") and names.key(titles[number]) not in asked:
            raise RecordingError(
                f'Column {number} of {file_name}, "{titles[number]}", is a {role} column. --channels counts '
                f"every column from 0. Leave it out, or give it by name if it is signal."
            )
    every = sorted({*usual, *channels})
    return Choice(channels, targets, label, _names(columns, every), len(every), [])


def as_device(columns: Sequence[Column], device: devices.Device | None) -> list[Column]:
    """`columns` with the roles and the unit that this device gives them."""
    if device is None:
        return list(columns)
    found = []
    for place, column in enumerate(columns):
        role = column.role
        if place == device.counter:
            role = "counter"
        elif not devices.allows(device, place, column.name):
            role = "other" if role == "signal" else role
        elif isinstance(device.signal, range):
            role = "signal"
        unit = column.unit or (device.unit if role in ("signal", "other") else "")
        found.append(dataclasses.replace(column, role=role, unit=unit))
    return found


def one_rate(
    file_name: str, columns: Sequence[Column], rates_hz: Sequence[float], options: ReadOptions
) -> int:
    """For files whose columns differ in rate: the number of a column that has the rate of all channels."""
    choice = choose(file_name, columns, options)
    by_rate: dict[float, list[str]] = {}
    for number in choice.channels:
        by_rate.setdefault(rates_hz[number], []).append(choice.names[number])
    if len(by_rate) > 1:
        groups = "; ".join(f"{listed(group, 6)} at {rate:g} Hz" for rate, group in list(by_rate.items())[:6])
        raise RecordingError(
            f"{file_name} has channels of different rates: {groups}. "
            "Choose those of one rate with --channels."
        )
    return choice.channels[0]


def _usual_channels(columns: Sequence[Column], free: Sequence[int]) -> tuple[list[int], list[str]]:
    doubts = [columns[number].doubt for number in free if columns[number].doubt]
    signal = [number for number in free if columns[number].role == "signal"]
    if not signal:  # Some amplifiers call all their channels auxiliary.
        others = [number for number in free if columns[number].role == "other"]
        return [n for n in others if columns[n].texts is None and not columns[n].doubt], doubts
    known = {n for n in signal if units.microvolts_per(columns[n].unit) or units.is_counts(columns[n].unit)}
    foreign = {n for n in signal if known and n not in known and columns[n].unit.strip()}
    if not known and not all(units.is_foreign(columns[n].unit) for n in signal):
        foreign = {n for n in signal if units.is_foreign(columns[n].unit)}
    if foreign:
        found = listed(columns[number].name for number in sorted(foreign))
        doubts.append(f"Left out, since they are not voltages: {found}. --channels can name them.")
    return [number for number in signal if number not in foreign], doubts


def _names(columns: Sequence[Column], signal: Sequence[int]) -> list[str]:
    """Channels without a name are numbered among themselves, as those of a stream without names are."""
    numbered = dict(zip(signal, names.numbered(len(signal)), strict=True))
    given = [
        column.name if names.key(column.name) else numbered.get(number, f"column {number}")
        for number, column in enumerate(columns)
    ]
    return list(names.complete(given, len(given)))


def _find(columns: Sequence[Column], titles: Sequence[str], item: str) -> list[int]:
    for form in (names.key, bare):
        wanted = form(item)
        # Without its hyphen, the range 0-3 would be the name 03.
        if not wanted or (form is bare and parse_range(item)):
            continue
        if found := [number for number, title in enumerate(titles) if form(title) == wanted]:
            return found[:1]
        if found := [number for number, column in enumerate(columns) if form(column.group) == wanted]:
            return found
    first, last = parse_range(item) or (1, 0)
    if last == math.inf:
        signal = [number for number, column in enumerate(columns) if column.role == "signal"]
        return [number for number in signal if number >= first]
    return list(range(first, int(last) + 1)) if last < len(columns) else []


def _find_one(columns: Sequence[Column], titles: Sequence[str], item: str) -> int | None:
    found = _find(columns, titles, item)
    return found[0] if len(found) == 1 else None


def _find_all(
    file_name: str, columns: Sequence[Column], titles: Sequence[str], items: Sequence[str], flag: str
) -> list[int]:
    numbers: list[int] = []
    for item in items:
        found = _find(columns, titles, item)
        if not found:
            raise RecordingError(
                f'{file_name} has no channel "{item}", which {flag} names. '
                f"It has {listed(titles)}, which are columns 0-{len(titles) - 1}."
            )
        numbers += found
    if len(set(numbers)) < len(numbers):
        raise RecordingError(f"{flag} names a channel twice: {listed(items)}.")
    return numbers
