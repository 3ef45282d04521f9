"""Finds a model's channels in a stream or a recording, or says exactly why they aren't there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from nervelane.pipelines.channels import names, units
from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_RATE_HZ
from nervelane.pipelines.common.settings import Settings, Text, listed

RATE_TOLERANCE = 1e-3


class Input(Settings):
    """The signal that a model expects."""

    channels: tuple[Text, ...] = Field(min_length=1, max_length=MOST_CHANNELS)
    rate_hz: float = Field(ge=1, le=MOST_RATE_HZ)
    unit: units.Unit
    recorded_channels: int = Field(ge=1)
    """How many channels the training recording had before any were picked."""
    offered_channels: int | None = Field(None, ge=1)
    """How many channels were read from it, where the recipe then picked some."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(map(names.key, self.channels))) < len(self.channels):
            raise ValueError("two channels have the same name")
        return self


@dataclass(frozen=True)
class SignalInfo:
    """The channels of a stream or a recording."""

    what: str
    """For messages, such as `stream "Myo"`."""
    channels: Sequence[str]
    units: Sequence[str]
    """As the source spells them; empty where it doesn't say."""
    rate_hz: float
    signal: Sequence[int]
    """The columns that hold signal, as opposed to triggers and the like."""
    chosen: bool = False
    """Whether the user picked `signal`, which then are the model's channels whatever their names."""


@dataclass(frozen=True)
class Route:
    """The model's channel c is the source's column `columns[c]` times `scales[c]`."""

    columns: NDArray[np.int64]
    scales: NDArray[np.float64]
    source_channels: int
    by_position: bool = False
    warnings: tuple[str, ...] = ()

    def plain(self) -> dict[str, Any]:
        """What decides the samples, as JSON values."""
        columns, scales = self.columns.tolist(), self.scales.tolist()
        return {"columns": columns, "scales": scales, "source_channels": self.source_channels}

    @classmethod
    def revived(cls, plain: dict[str, Any]) -> Self:
        """The inverse of `plain`."""
        columns, scales = np.array(plain["columns"], np.int64), np.array(plain["scales"], np.float64)
        return cls(columns, scales, plain["source_channels"])


def match(expected: Input, info: SignalInfo, who: str = "The model") -> Route:
    """Match by name, or by position where one side has no names. Raises `MismatchError`."""
    count = len(expected.channels)
    sizes = (
        f"{who} expects {count} channels at {expected.rate_hz:g} Hz, "
        f"but {info.what} has {len(info.signal)} at {info.rate_hz:g} Hz."
    )
    if abs(info.rate_hz - expected.rate_hz) > RATE_TOLERANCE * expected.rate_hz:
        raise MismatchError(
            f"{sizes} Train on a recording from this amplifier, "
            f"or set the amplifier to {expected.rate_hz:g} Hz."
        )

    # A real name finds a channel of any type. A number must not land on a trigger.
    named = (column for column, name in enumerate(info.channels) if not names.is_numbered(name))
    allowed = info.signal if info.chosen else (*named, *info.signal)
    places = {names.key(info.channels[column]): column for column in allowed}
    missing = [name for name in expected.channels if names.key(name) not in places]
    model_unnamed = all(map(names.is_numbered, expected.channels))
    numbered = sum(names.is_numbered(info.channels[column]) for column in info.signal)
    # Numbers are positions on one amplifier. With another count of them, it is another amplifier.
    known_counts = (count, expected.recorded_channels, expected.offered_channels)
    other_amplifier = model_unnamed and numbered not in known_counts
    either_unnamed = numbered == count or (
        model_unnamed and not numbered and count == expected.recorded_channels
    )

    warnings = []
    if not missing and not other_amplifier:
        columns = [places[names.key(name)] for name in expected.channels]
    elif len(info.signal) == count and (info.chosen or either_unnamed):
        columns = list(info.signal)
        if not info.chosen:
            warnings.append(
                f"The channels of {info.what} were matched by position, since one side has no names."
            )
    elif model_unnamed or numbered == len(info.signal):
        raise MismatchError(
            f"{sizes} Choose the channels to use, or train on a recording from this amplifier."
        )
    else:
        raise MismatchError(
            f"{who} needs the channels {listed(missing)}, but {info.what} has {listed(info.channels)}. "
            "Rename the channels, or train on a recording from this amplifier."
        )

    factors = [units.microvolts_per(info.units[column]) for column in columns]
    if expected.unit == "uV" and any(units.is_counts(info.units[column]) for column in columns):
        raise MismatchError(
            f"{who} expects microvolts, but {info.what} is in counts. "
            "Give its unit, or train on a recording in the same unit."
        )
    if expected.unit == "uV" and None in factors:
        warnings.append(f"No unit is known for {info.what}, so it is taken to be in microvolts.")
    if expected.unit == "counts" and any(factors):
        warnings.append(
            f"{who} was trained on counts, and gets the microvolts of {info.what} in their place."
        )
    scales = np.array([factor or 1.0 for factor in factors])
    by_position = bool(missing or other_amplifier)
    return Route(np.array(columns, np.int64), scales, len(info.channels), by_position, tuple(warnings))
