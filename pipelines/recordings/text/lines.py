"""A text file's lines, with a look ahead, and without what a serial monitor adds to them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

HEAD_LINES = 300

_STAMP = re.compile(r"^(\d\d:\d\d:\d\d)[.:](\d{3}) -> ")
_FIELD = re.compile(r"([^\W\d][\w.-]*) ?[:=] *(?=[+-]?\.?\d)")
_SEPARATOR = re.compile(r"\s*[,;\t]\s*| +")
_NUMBERS = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?(,[+-]?[\d.]+(e[+-]?\d+)?)*", re.IGNORECASE)


def printed_cells(line: str) -> tuple[tuple[str, ...], list[str]]:
    """The names and the cells of a line that a microcontroller printed: `1,2`, `1 2` or `a:1,b:2`."""
    cells = _SEPARATOR.split(_FIELD.sub("", line).strip(" \t\r\n,;>"))
    return tuple(_FIELD.findall(line)), cells


class Lines:
    """`number` counts the lines that have been taken."""

    def __init__(self, file: Iterable[str]) -> None:
        rest = iter(file)
        head = list(islice(rest, HEAD_LINES))
        self.names: tuple[str, ...] = ()
        """Of the columns, if every row repeats them."""
        self._rest = self._without_monitor(head, chain(head, rest))
        self._ahead: list[str] = []
        self._at = self.number = 0

    def peek(self, count: int) -> list[str]:
        """The next lines, which stay to be taken."""
        if (missing := self._at + count - len(self._ahead)) > 0:
            self._ahead, self._at = [*self._ahead[self._at :], *islice(self._rest, missing)], 0
        return self._ahead[self._at : self._at + count]

    def skip(self, count: int) -> None:
        """Take lines that have been looked at."""
        self._at += count
        self.number += count

    def following(self) -> Iterator[str]:
        """The lines from here on. They stay until they are skipped."""
        seen = self.number
        while block := self.peek(seen - self.number + HEAD_LINES)[seen - self.number :]:
            seen += len(block)
            yield from block

    def _without_monitor(self, head: list[str], lines: Iterator[str]) -> Iterator[str]:
        filled = [line for line in head if line.strip()]
        stamped = 2 * sum(_STAMP.match(line) is not None for line in filled) > len(filled)
        parts = [printed_cells(_STAMP.sub("", line)) for line in filled[-40:]]
        named = Counter(
            names
            for names, cells in parts
            if len(names) == len(cells) and _NUMBERS.fullmatch(",".join(cells))
        )
        if named and 2 * named.most_common(1)[0][1] > len(parts):
            self.names = ("time",) * stamped + named.most_common(1)[0][0]
        elif not stamped:
            return lines
        return map(_plain, lines)


def _plain(line: str) -> str:
    stamp = _STAMP.match(line)
    cells = printed_cells(line[stamp.end() :] if stamp else line)[1]
    if cells == [""]:
        return "\n"
    if stamp is None:
        return ",".join(cells) + "\n"
    is_row = _NUMBERS.fullmatch(",".join(cells))
    return ",".join([f"{stamp[1]}.{stamp[2]}" if is_row else "time", *cells]) + "\n"
