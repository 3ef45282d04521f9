"""The bytes of XDF samples. Each sample is a flag, a time stamp unless the flag is 0, and its values."""

import struct
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Run: TypeAlias = tuple[NDArray[np.float64] | None, NDArray[Any]]
"""The stamps, if they are given, and the values (samples, channels) of consecutive samples."""

_LOOKAHEAD = 4096
"""Samples. Without a bound, a chunk whose flags alternate would take quadratic time."""


def read_length(data: bytes, at: int) -> tuple[int, int]:
    """The integer of variable width at `at`, and the place after it."""
    if at >= len(data):
        raise EOFError
    width = data[at]
    if width not in (1, 4, 8):
        raise ValueError(f"a length is {width} bytes wide")
    if at + 1 + width > len(data):
        raise EOFError
    return int.from_bytes(data[at + 1 : at + 1 + width], "little"), at + 1 + width


def parse(data: bytes, most: int, channels: int, dtype: np.dtype[Any]) -> tuple[list[Run], int]:
    """Up to `most` whole samples from the start of `data`, and how many bytes they take."""
    if dtype.kind == "O":
        return _parse_texts(data, most, channels)
    runs: list[Run] = []
    at = 0
    while most and at < len(data):
        head = 9 if data[at] else 1
        stride = head + channels * dtype.itemsize
        # Samples with the same flag are evenly spaced, so NumPy can view them where they lie.
        flags = data[at : at + stride * min(most, (len(data) - at) // stride, _LOOKAHEAD) : stride]
        count = len(flags) - len(flags.lstrip(flags[:1]))
        if not count:
            break
        stamps = np.ndarray((count,), "<f8", data, at + 1, (stride,)) if data[at] else None
        runs.append((stamps, np.ndarray((count, channels), dtype, data, at + head, (stride, dtype.itemsize))))
        at, most = at + count * stride, most - count
    return runs, at


def _parse_texts(data: bytes, most: int, channels: int) -> tuple[list[Run], int]:
    runs: list[Run] = []
    used = 0
    while len(runs) < most and used < len(data):
        at = used + (9 if data[used] else 1)
        texts = []
        try:
            for _ in range(channels):
                length, at = read_length(data, at)
                texts.append(data[at : at + length].decode(errors="replace"))
                at += length
        except EOFError:
            break
        if at > len(data):
            break
        stamps = np.array(struct.unpack_from("<d", data, used + 1)) if data[used] else None
        runs.append((stamps, np.array([texts], object)))
        used = at
    return runs, used
