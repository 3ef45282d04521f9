"""The shape of the signal that a stage works on, and how a branch takes its part of it."""

from dataclasses import dataclass
from typing import NamedTuple

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import resample

AFTER_PEAK_S = 0.35
"""A brief gesture is learned from the windows that end about so long after its peak."""


@dataclass(frozen=True)
class Layout:
    """The signal that a stage works on. `window` and `hop` are in samples."""

    channels: tuple[str, ...]
    rate_hz: float
    window: int
    hop: int
    is_locked: bool = False
    """Whether only the windows that start at a marker are decided."""
    trial: int = 0
    """How long a label without a duration lasts."""
    is_brief: bool = False
    """Whether a gesture is a moment somewhere in its trial, and commanded once."""
    has_beats: bool = False
    """Whether heartbeats take the place of the markers."""

    @property
    def needs_markers(self) -> bool:
        """Whether it decides nothing without them."""
        return self.is_locked and not self.has_beats


class Tap(NamedTuple):
    """How a branch takes its signal from the recipe's."""

    outer: Layout
    layout: Layout
    columns: list[int]

    @property
    def is_copy(self) -> bool:
        """Whether it has a ring of its own."""
        return (self.layout.channels, self.layout.hop) != (self.outer.channels, self.outer.hop)

    @property
    def stretch(self) -> float:
        """How many of the recipe's samples one of the branch's lasts."""
        return self.outer.hop / self.layout.hop

    @property
    def delay(self) -> float:
        """In the recipe's samples. A disturbance lasts twice as long."""
        return resample.DELAY * self.stretch if self.stretch > 1 else 0

    def bind(self, space: Workspace, source: Array) -> tuple[list[Step], Workspace, Array]:
        """The steps, the branch's workspace, and its ring."""
        if not self.is_copy:
            return [], space.narrowed(self.layout.window), source
        inner = space.beside(self.layout.hop, self.layout.window)
        ring = inner.ring(len(self.columns))
        return [resample.bind(space, inner, self.columns, source, ring)], inner, ring
