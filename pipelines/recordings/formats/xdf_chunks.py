"""XDF at the level of its chunks. Opening a file indexes them, and samples stay on disk until asked for.

    for stream in open_streams(path):
        for stamps, samples in stream.chunks(): ...

pyxdf holds a whole file in memory, so it serves only as the oracle in the tests.
"""

import bisect
import logging
import math
import struct
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings.formats import xdf_samples
from nervelane.pipelines.recordings.formats.xdf_samples import read_length

logger = logging.getLogger(__name__)

MAGIC = b"XDF:"
FILE_HEADER, STREAM_HEADER, SAMPLES, CLOCK_OFFSET, BOUNDARY, STREAM_FOOTER = range(1, 7)
BOUNDARY_MARK = bytes.fromhex("43a546dccbf5410fb30ed5467383cbe4")
_VALUE_TYPES = {
    "int8": "<i1",
    "int16": "<i2",
    "int32": "<i4",
    "int64": "<i8",
    "float32": "<f4",
    "double64": "<f8",
}

_PIECE_BYTES = 1 << 22
_MOST_HEADER_BYTES = 1 << 24
_MOST_CHANNELS = 1 << 16
_LONGEST_HEAD = 9 + 2 + 4 + 9
"""A chunk's length, tag, stream and count of samples."""


class Stream:
    """One stream of a file. Times are those of its own clock."""

    def __init__(self, path: Path, number: int, xml: str) -> None:
        self.path = path
        self.number = number
        """The stream's id in the file."""
        self.xml = xml
        self.header = ElementTree.fromstring(xml)
        self.name, self.type, self.source_id, self.value_format = (
            self.header.findtext(field, "").strip()
            for field in ("name", "type", "source_id", "channel_format")
        )
        self.channel_count = int(self.header.findtext("channel_count", ""))
        self.rate_hz = float(self.header.findtext("nominal_srate") or 0)
        """0 for a stream without a regular rate."""
        if self.value_format not in (*_VALUE_TYPES, "string"):
            raise ValueError(f'a stream has the format "{self.value_format}"')
        if not (1 <= self.channel_count <= _MOST_CHANNELS and 0 <= self.rate_hz < math.inf):
            raise ValueError(f"a stream has {self.channel_count} channels at {self.rate_hz:g} Hz")
        self.dtype: np.dtype[Any] = np.dtype(_VALUE_TYPES.get(self.value_format, object))
        self.clock_offsets: list[tuple[float, float, int, int]] = []
        """When each was measured, the seconds to add to get the recorder's clock, and how many samples the
        file has before it: of this stream, and of all."""
        # For each run of samples: its place in the file, its bytes, and how many samples came before it.
        self.places, self._sizes, self._firsts = array("q"), array("q"), array("q", [0])

    @property
    def is_text(self) -> bool:
        return self.value_format == "string"

    @property
    def samples(self) -> int:
        return self._firsts[-1]

    def samples_before(self, place: int) -> int:
        """How many of its samples the file has before this byte."""
        return self._firsts[bisect.bisect_left(self.places, place)]

    def metadata(self, field: str) -> list[str]:
        """Each channel's `label`, `type`, `unit` or `scaling_factor`, and "" where the file gives none."""
        entries = self.header.findall("desc/channels/channel")[: self.channel_count]
        return [entry.findtext(field, "") for entry in entries] + [""] * (self.channel_count - len(entries))

    def chunks(self) -> Iterator[tuple[NDArray[np.float64], NDArray[Any]]]:
        """Each chunk's stamps (samples,) and values (samples, channels), which are `str` in a text stream.

        A numeric chunk of more than 4 MB comes in several pieces.
        """
        period_s = 1 / self.rate_hz if self.rate_hz else 0.0
        last_s = 0.0
        for runs in self._runs(0, len(self.places)):
            stamps = []
            for given, values in runs:
                stamps.append(last_s + period_s * np.arange(1, len(values) + 1) if given is None else given)
                last_s = float(stamps[-1][-1])
            yield (
                np.concatenate(stamps),
                runs[0][1] if len(runs) == 1 else np.concatenate([v for _, v in runs]),
            )

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """The values (samples, channels) of a stretch that isn't empty."""
        first, last = bisect.bisect_right(self._firsts, start) - 1, bisect.bisect_left(self._firsts, stop)
        block = np.concatenate([values for runs in self._runs(first, last) for _, values in runs])
        return block[start - self._firsts[first] : stop - self._firsts[first]]

    def _runs(self, first: int, last: int) -> Iterator[list[xdf_samples.Run]]:
        with self.path.open("rb") as file:
            for index in range(first, last):
                file.seek(self.places[index])
                count = self._firsts[index + 1] - self._firsts[index]
                runs, used = xdf_samples.parse(
                    file.read(self._sizes[index]), count, self.channel_count, self.dtype
                )
                if used != self._sizes[index] or sum(len(values) for _, values in runs) != count:
                    raise RecordingError(
                        f'{self.path.name} is damaged: the samples of "{self.name}" at byte '
                        f"{self.places[index]} don't fill their chunk."
                    )
                yield runs

    def _index(self, file: BinaryIO, place: int, size: int, count: int, present: int) -> None:
        """Note a chunk's samples. `present` of their `size` bytes are in the file."""
        if not self.is_text:
            stamps, spare = divmod(size - count * (1 + self.channel_count * self.dtype.itemsize), 8)
            if spare or not 0 <= stamps <= count:
                raise ValueError("a chunk's samples don't fill it")
            if present == size <= _PIECE_BYTES:
                self._note(place, size, count)
                return
        end = place + present
        while count:
            file.seek(place)
            data = file.read(end - place if self.is_text else min(end - place, _PIECE_BYTES))
            runs, used = xdf_samples.parse(data, count, self.channel_count, self.dtype)
            whole = sum(len(values) for _, values in runs)
            if not whole:
                break
            self._note(place, used, whole)
            place, count = place + used, count - whole
        if count and present == size:
            raise ValueError("a chunk has fewer samples than it says")

    def _note(self, place: int, size: int, count: int) -> None:
        if count:
            self.places.append(place)
            self._sizes.append(size)
            self._firsts.append(self.samples + count)


def open_streams(path: Path) -> list[Stream]:
    """The streams in the order of their headers. Of a file that is cut off, all whole samples are there."""
    streams: dict[int, Stream] = {}
    file_bytes = path.stat().st_size
    damaged = []
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise RecordingError(f"{path.name} is not an XDF file: it doesn't start with {MAGIC.decode()}")
        place = len(MAGIC)
        while place < file_bytes:
            try:
                place = _index_chunk(file, path, place, file_bytes, streams)
            except EOFError:
                resumed = _after_boundary(file, place)
                if resumed is None:
                    logger.warning("%s is cut off. What was written up to there is read.", path.name)
                    break
                damaged.append((place, resumed))  # Not the end, but a length that is wrong.
                place = resumed
            except (ValueError, ElementTree.ParseError, struct.error):
                resumed = _after_boundary(file, place) or file_bytes
                damaged.append((place, resumed))
                place = resumed
    if damaged:
        lost = sum(stop - start for start, stop in damaged)
        logger.warning("%s is damaged at byte %d. %d bytes are left out.", path.name, damaged[0][0], lost)
    return list(streams.values())


def _index_chunk(file: BinaryIO, path: Path, place: int, file_bytes: int, streams: dict[int, Stream]) -> int:
    """Returns the place of the next chunk. Raises `EOFError` if the file ends first."""
    file.seek(place)
    head = file.read(_LONGEST_HEAD)
    length, at = read_length(head, 0)
    end = place + at + length
    tag, number = (int.from_bytes(head[at + a : at + b], "little") for a, b in ((0, 2), (2, 6)))
    if length < (6 if tag in (STREAM_HEADER, SAMPLES, CLOCK_OFFSET) else 2):
        raise ValueError("a chunk is too short")
    if end > file_bytes and (tag != SAMPLES or len(head) < at + 6):
        raise EOFError
    if tag in (SAMPLES, CLOCK_OFFSET) and number not in streams:
        raise ValueError("a chunk belongs to no stream")
    if tag == SAMPLES:
        count, at = read_length(head, at + 6)
        if place + at > end:
            raise ValueError("a chunk is too short")
        streams[number]._index(file, place + at, end - place - at, count, min(end, file_bytes) - place - at)
        if end > file_bytes:
            raise EOFError
    elif tag == STREAM_HEADER:
        if length > _MOST_HEADER_BYTES or number in streams:
            raise ValueError("a stream's header is too long, or comes twice")
        file.seek(place + at + 6)
        streams[number] = Stream(path, number, file.read(length - 6).decode(errors="replace"))
    elif tag == CLOCK_OFFSET:
        file.seek(place + at + 6)
        time_s, offset_s = struct.unpack("<dd", file.read(16))
        written = sum(stream.samples for stream in streams.values())
        streams[number].clock_offsets.append((time_s, offset_s, streams[number].samples, written))
    return end


def _after_boundary(file: BinaryIO, place: int) -> int | None:
    """Writers put a known mark between chunks now and then, so that a reader can find its way again."""
    size = 1 << 12
    while True:
        file.seek(place)
        data = file.read(size)
        if (found := data.find(BOUNDARY_MARK)) >= 0:
            return place + found + len(BOUNDARY_MARK)
        if len(data) < size:
            return None
        place, size = place + size - len(BOUNDARY_MARK), min(2 * size, _PIECE_BYTES)
