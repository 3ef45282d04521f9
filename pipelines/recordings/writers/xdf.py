"""Writes XDF chunk by chunk. A file that stops after any chunk is still valid."""

import struct
from collections.abc import Sequence
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.formats import xdf_chunks as xdf

_STAMPED = 8


class XdfWriter:
    """All stamps are on one clock, so every clock offset is 0."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._extents: dict[int, tuple[float, float, int]] = {}
        """Each stream's first and last stamp, and its count of samples."""
        file.write(xdf.MAGIC)
        self._chunk(xdf.FILE_HEADER, _xml({"version": "1.0"}))

    def add_stream(
        self, fields: dict[str, Any], channels: Sequence[tuple[str, str, str]], time_s: float
    ) -> int:
        """Returns the stream's id. `channels` has each one's label, type and unit."""
        number = len(self._extents) + 1
        self._extents[number] = (time_s, time_s, 0)
        self._chunk(xdf.STREAM_HEADER, _xml({**fields, "channel_count": len(channels)}, channels), number)
        self._chunk(xdf.CLOCK_OFFSET, struct.pack("<dd", time_s, 0.0), number)
        return number

    def add_numbers(self, number: int, stamps: NDArray[np.float64], values: NDArray[Any]) -> None:
        """Samples (samples, channels), in the type that the stream's header gives."""
        layout = [
            ("flag", "u1"),
            ("stamp", "<f8"),
            ("values", values.dtype.newbyteorder("<"), values.shape[1:]),
        ]
        rows = np.empty(len(stamps), layout)
        rows["flag"], rows["stamp"], rows["values"] = _STAMPED, stamps, values
        self._samples(number, float(stamps[0]), float(stamps[-1]), len(stamps), rows.tobytes())

    def add_texts(self, number: int, texts: Sequence[tuple[float, bytes]]) -> None:
        """Stamps and UTF-8 strings, of a stream with one channel."""
        if texts:
            rows = (struct.pack("<Bd", _STAMPED, stamp) + _length(len(text)) + text for stamp, text in texts)
            self._samples(number, texts[0][0], texts[-1][0], len(texts), b"".join(rows))

    def add_boundary(self) -> None:
        """A mark from which a reader can go on after damage."""
        self._chunk(xdf.BOUNDARY, xdf.BOUNDARY_MARK)

    def finish(self) -> None:
        """Write the streams' footers."""
        for number, (first, last, count) in self._extents.items():
            footer = {"first_timestamp": first, "last_timestamp": last, "sample_count": count}
            self._chunk(xdf.STREAM_FOOTER, _xml(footer), number)

    def _samples(self, number: int, first: float, last: float, count: int, rows: bytes) -> None:
        began, _, before = self._extents[number]
        self._extents[number] = (began if before else first, last, before + count)
        self._chunk(xdf.SAMPLES, _length(count) + rows, number)

    def _chunk(self, tag: int, content: bytes, number: int | None = None) -> None:
        head = struct.pack("<H", tag) + (b"" if number is None else struct.pack("<I", number))
        self._file.write(_length(len(head) + len(content)) + head)
        self._file.write(content)


def _length(value: int) -> bytes:
    size = 1 if value < 1 << 8 else 4 if value < 1 << 32 else 8
    return bytes([size]) + value.to_bytes(size, "little")


def _xml(fields: dict[str, Any], channels: Sequence[tuple[str, str, str]] = ()) -> bytes:
    def add(parent: Element, name: str, value: object) -> None:
        # XML can't hold control characters, and a header that doesn't parse would lose its whole stream.
        SubElement(parent, name).text = "".join(char for char in str(value) if char >= " ")

    info = Element("info")
    for name, value in fields.items():
        add(info, name, value)
    if channels:
        listing = SubElement(SubElement(info, "desc"), "channels")
        for values in channels:
            channel = SubElement(listing, "channel")
            for name, value in zip(("label", "type", "unit"), values, strict=True):
                add(channel, name, value)
    return b'<?xml version="1.0"?>' + tostring(info, "unicode").encode()
