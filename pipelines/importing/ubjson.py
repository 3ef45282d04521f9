"""Reads Universal Binary JSON, as far as XGBoost writes it."""

import struct
from typing import Any

import numpy as np

_NUMBERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    """The value, with lists for typed arrays. Raises `ValueError` or `RecursionError`."""
    reader = _Reader(content)
    return reader.value(reader.take(1))


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content, self._place = content, 0

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._content) - self._place:
            raise ValueError("it ends too early")
        self._place += count
        return self._content[self._place - count : self._place]

    def value(self, marker: bytes) -> Any:
        if marker in _NUMBERS:
            return struct.unpack(_NUMBERS[marker], self.take(struct.calcsize(_NUMBERS[marker])))[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self._text()
        if marker == b"[":
            return self._array()
        if marker != b"{":
            raise ValueError(f"byte {self._place - 1} starts no value")
        members = {}
        while not self._skips(b"}"):
            name = self._text()
            members[name] = self.value(self.take(1))
        return members

    def _array(self) -> list[Any]:
        if self._skips(b"$"):
            kind = np.dtype(_NUMBERS.get(self.take(1), "V1"))
            if kind.kind == "V" or not self._skips(b"#"):
                raise ValueError(f"the array before byte {self._place} has no type or no length")
            return list(np.frombuffer(self.take(self._count() * kind.itemsize), kind).tolist())
        if self._skips(b"#"):
            return [self.value(self.take(1)) for _ in range(self._count())]
        items = []
        while not self._skips(b"]"):
            items.append(self.value(self.take(1)))
        return items

    def _text(self) -> str:
        return self.take(self._count()).decode()

    def _count(self) -> int:
        marker = self.take(1)
        if marker not in b"iUIlL":
            raise ValueError(f"byte {self._place - 1} starts no length")
        return int(self.value(marker))

    def _skips(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._place)
        self._place += found
        return found
