"""How long work tells how far it is."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, str], None]
"""Gets the share of the work that is done, and what comes next."""


def silent(share: float, step: str) -> None:
    """Tell nobody."""


def within(progress: Progress | None, first: float, last: float, prefix: str = "") -> Progress:
    """For a part of the work, which runs from the share `first` to `last` of the whole."""
    return lambda share, step: (progress or silent)(first + share * (last - first), prefix + step)
