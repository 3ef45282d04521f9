"""A text file's lines, with a look ahead, and without what a serial monitor adds to them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from nervelane.pipelines.recordings.text.numbers import is_number

HEAD_LINES = 300
BLOCK_CHARACTERS = 1 << 20

_STAMP = re.compile(r"^\"?(\d\d:\d\d:\d\d)[.:](\d{3}) -> ")
_FIELD = re.compile(r"([^\W\d][\w.-]*) ?[:=] *(?=[+-]?\.?\d)")
_SEPARATOR = re.compile(r"\s*[,;\t]\s*| +")
_NUMBERS = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?(,[+-]?[\d.]+(e[+-]?\d+)?)*", re.IGNORECASE)


def printed_cells(line: str) -> tuple[tuple[str, ...], list[str]]:
    """The names and the cells of a line that a microcontroller printed: `1,2`, `1 2` or `a:1,b:2`."""
    cells = _SEPARATOR.split(_FIELD.sub("", line).replace('"', "").lstrip(" >").rstrip(" \t\r\n,;"))
    return tuple(_FIELD.findall(line)), cells


def is_row(cells: list[str]) -> bool:
    """Whether printed cells are all numbers."""
    return _NUMBERS.fullmatch(",".join(cells)) is not None


class Lines:
    """`number` counts the lines that have been taken. Each ends in a line feed."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.number = 0
        self._text, self._at, self._dropped = "", 0, 0
        self._is_printed = False
        filled = [line for line in self.peek(HEAD_LINES) if line.strip()]
        stamped = 2 * sum(_STAMP.match(line) is not None for line in filled) > len(filled)
        parts = [printed_cells(_STAMP.sub("", line)) for line in filled[-40:]]
        named = [names for names, cells in parts if len(names) == len(cells) and is_row(cells)]
        self.names: tuple[str, ...] = ()
        """Of the columns, if every row repeats them."""
        if 2 * len(named) > len(parts):
            self.names = ("time",) * stamped + Counter(named).most_common(1)[0][0]
        if stamped or self.names:
            self._is_printed, self._text = True, _plain_lines(self._text)

    def peek(self, count: int) -> list[str]:
        """The next lines, which stay to be taken."""
        return list(islice(self.following(), count))

    def following(self) -> Iterator[str]:
        """The lines from here on. They stay until they are skipped."""
        place = self._dropped + self._at
        while place - self._dropped < len(self._text) or self._read():
            start = place - self._dropped
            line = self._text[start : self._text.index("\n", start) + 1]
            place += len(line)
            yield line

    def skip(self, count: int) -> None:
        """Take lines that have been looked at."""
        for _ in range(count):
            self._at = self._text.index("\n", self._at) + 1
        self.number += count

    def block(self, size: int) -> str:
        """Whole lines of at most about so many characters, which stay to be taken. Empty at the end."""
        if self._at == len(self._text):
            self._read()
        return self._text[self._at : self._text.find("\n", self._at + size) + 1 or None]

    def skip_block(self, block: str, count: int) -> None:
        """Take a block, which has so many lines."""
        self._at += len(block)
        self.number += count

    def _read(self) -> bool:
        more = self._file.read(BLOCK_CHARACTERS) + self._file.readline()
        more += "\n" if more and not more.endswith("\n") else ""
        self._dropped += self._at
        self._text, self._at = self._text[self._at :] + (_plain_lines(more) if self._is_printed else more), 0
        return bool(more)


def _plain_lines(text: str) -> str:
    return "".join(map(_plain, text.split("\n")[:-1]))


def _plain(line: str) -> str:
    stamp = _STAMP.match(line)
    cells = printed_cells(line[stamp.end() :] if stamp else line)[1]
    if cells == [""]:
        return "\n"
    if stamp is None:
        return ",".join(cells) + "\n"
    return ",".join([f"{stamp[1]}.{stamp[2]}" if any(map(is_number, cells)) else "time", *cells]) + "\n"
