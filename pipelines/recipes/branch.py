"""A recipe's branch: features of its own part of the signal."""

import dataclasses
import fnmatch
from typing import Annotated

from pydantic import Field

from nervelane.kernels.ops import resample
from nervelane.pipelines.channels.names import key
from nervelane.pipelines.common import limits
from nervelane.pipelines.common.settings import Settings, Text, listed
from nervelane.pipelines.plugins.recipes import OrPlugin
from nervelane.pipelines.plugins.stages import PluggedFeatures, PluggedSignal
from nervelane.pipelines.stages import AnyFeatureStage, AnySignalStage
from nervelane.pipelines.stages.layout import Layout, Tap
from nervelane.pipelines.stages.onnx import Window

LEAST_WINDOW = 4

Signal = Annotated[AnySignalStage, OrPlugin(PluggedSignal)]
Feature = Annotated[AnyFeatureStage | Window, Field(discriminator="stage"), OrPlugin(PluggedFeatures)]


class Branch(Settings):
    """Features of a further processed copy of the signal, such as one frequency band, or the EEG channels."""

    channels: tuple[Text, ...] | None = Field(None, min_length=1, max_length=limits.MOST_CHANNELS)
    """Names, in which * and ? stand for any characters and for one. By default, all."""
    resample_hz: float | None = Field(None, ge=1)
    """A lower rate. It is rounded so that a hop is a whole number of samples."""
    window_ms: float | None = Field(None, gt=0)
    """A shorter window than the recipe's, which ends with it."""
    signal: tuple[Signal, ...] = Field((), max_length=limits.MOST_STAGES)
    features: tuple[Feature, ...] = Field(min_length=1, max_length=limits.MOST_STAGES)
    most_channels: int | None = Field(None, ge=1)
    """An adaptive recipe leaves the branch out if it would have more channels than this."""


def tap_of(branch: Branch, outer: Layout) -> Tap:
    """Raises `ValueError` if the branch doesn't fit this signal."""
    columns = _columns(branch, outer.channels)
    hop = max(round(outer.hop * (branch.resample_hz or outer.rate_hz) / outer.rate_hz), 1)
    if hop > outer.hop:
        raise ValueError(f"resample_hz is above the signal's rate of {outer.rate_hz:g} Hz")
    rate_hz, longest = outer.rate_hz * hop / outer.hop, outer.window * hop // outer.hop
    window = round(branch.window_ms * rate_hz / 1000) if branch.window_ms else longest
    if not LEAST_WINDOW <= window <= longest + 1 or resample.reach(outer.hop, hop) > outer.window:
        raise ValueError(
            f"its window must be within the recipe's, and {LEAST_WINDOW} samples or more. "
            f"After resampling, the recipe's must be over {2 * resample.DELAY}"
        )
    channels = tuple(outer.channels[column] for column in columns)
    inner = dataclasses.replace(
        outer, channels=channels, rate_hz=rate_hz, window=min(window, longest), hop=hop
    )
    return Tap(outer, outer if inner == outer else inner, columns)


def _columns(branch: Branch, channels: tuple[str, ...]) -> list[int]:
    keys, found = list(map(key, channels)), set[int]()
    for wanted in branch.channels or ("*",):
        pattern = key(wanted).replace("[", "[[]")
        if not (own := {column for column, name in enumerate(keys) if fnmatch.fnmatchcase(name, pattern)}):
            raise ValueError(f"there is no channel {wanted} among {listed(channels)}")
        found |= own
    return sorted(found)
