"""What a format's module finds in a file, before the user's options pick from it."""

import bisect
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.montage import Point
from nervelane.pipelines.recordings.recording import BLOCK_VALUES
from nervelane.pipelines.recordings.roles import Role

Read: TypeAlias = Callable[[int, int, Sequence[int]], NDArray[Any]]
"""`read(start, stop, columns)` gives (samples, columns), each column in its own unit."""


class Event(NamedTuple):
    """A label in samples, which may lie outside the signal. Without a duration, `stop == start`."""

    start: int
    stop: int
    label: str
    repetition: int | None = None


@dataclass(frozen=True, eq=False)
class Column:
    """A channel, a column of a table, or a column of an array."""

    name: str
    """Empty if it has none."""
    role: Role = "signal"
    unit: str = ""
    """As the file spells it; empty where it doesn't say."""
    narrow: bool = False
    """Whether float32 holds all that its values say."""
    group: str = ""
    """The array that it is a column of."""
    texts: NDArray[Any] | None = None
    """Each sample's text, if it isn't all numbers."""
    doubt: str = ""
    """Why it is not taken for signal, where the user might expect that. A warning unless they chose."""
    warning: str = ""
    """For the user, if the column is used."""
    error: str = ""
    """Why it can't be read as numbers."""
    position: Point | None = None
    """Of its electrode."""
    factor: str = ""
    """What its values are multiplied by before `unit` applies, as the file spells it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents:
    """Columns of one length and rate, with the events that the file keeps apart from them."""

    name: str
    columns: Sequence[Column]
    samples: int
    read: Read
    rate_hz: float | None = None
    events: Sequence[Event] = ()
    breaks: Sequence[int] = ()
    class_names: Sequence[str] = ()
    """The names of the numbers in a label column."""
    labels_chosen: bool = False
    """Whether the label column named by the user was found outside `columns`, and gave `events`."""

    def with_role(self, role: Role) -> list[int]:
        """The numbers of the columns that have this role."""
        return [number for number, column in enumerate(self.columns) if column.role == role]

    def values(self, column: int) -> NDArray[Any]:
        """A whole column, as text if it has any."""
        texts = self.columns[column].texts
        if texts is not None:
            return texts
        size = max(BLOCK_VALUES // len(self.columns), 1)
        whole = np.empty(self.samples)
        for start in range(0, self.samples, size):
            whole[start : start + size] = self.read(start, min(start + size, self.samples), [column])[:, 0]
        return whole


def is_narrow(dtype: np.dtype[Any]) -> bool:
    """Whether float32 holds every value of this type."""
    return bool(np.can_cast(dtype, np.float32))


def reader_of(vectors: Sequence[NDArray[Any]]) -> Read:
    """`read` for columns in memory."""
    return lambda start, stop, columns: np.stack([vectors[column][start:stop] for column in columns], axis=1)


def joined(name: str, parts: Sequence[Contents]) -> Contents:
    """Sources with the same columns, one after another. Each starts a new segment."""
    offsets = [0, *accumulate(part.samples for part in parts)]

    def read(start: int, stop: int, columns: Sequence[int]) -> NDArray[Any]:
        pieces = []
        for index in range(bisect.bisect_right(offsets, start) - 1, bisect.bisect_left(offsets, stop)):
            first, last = max(start, offsets[index]), min(stop, offsets[index + 1])
            pieces.append(parts[index].read(first - offsets[index], last - offsets[index], columns))
        return np.concatenate(pieces)

    def merged(number: int) -> Column:
        alike = [part.columns[number] for part in parts]
        has_text = any(column.texts is not None for column in alike)
        return dataclasses.replace(
            next((column for column in alike if column.role == "signal"), alike[0]),
            narrow=all(column.narrow for column in alike),
            texts=np.concatenate([part.values(number).astype(object) for part in parts])
            if has_text
            else None,
            warning=" ".join([column.warning for column in alike if column.warning][:3]),
            error=next((column.error for column in alike if column.error), ""),
        )

    placed = list(zip(parts, pairwise(offsets), strict=True))
    return dataclasses.replace(
        parts[0],
        name=name,
        columns=[merged(number) for number in range(len(parts[0].columns))],
        samples=offsets[-1],
        read=read,
        events=[
            event._replace(start=event.start + start, stop=min(event.stop + start, stop))
            for part, (start, stop) in placed
            for event in part.events
            if 0 <= event.start < part.samples
        ],
        breaks=[start + at for part, (start, _) in placed for at in (0, *part.breaks)],
    )
