"""Lists that a user may also write as on the command line."""

from collections.abc import Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


def as_list(given: str | _Item) -> Sequence[str] | _Item:
    """Text such as `C3,C4` as its items, and anything else as it is."""
    return [item.strip() for item in given.split(",")] if isinstance(given, str) else given
