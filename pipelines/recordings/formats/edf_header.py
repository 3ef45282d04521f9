"""The header of EDF and BDF files, which the reader and the writer share."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO

from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.common.text import decode

BLOCK_BYTES = 256
BDF_MARK = "\xffBIOSEMI"
ANNOTATION_LABELS = ("EDF Annotations", "BDF Annotations")

_FILE_FIELDS = {
    "version": 8,
    "patient": 80,
    "recording": 80,
    "date": 8,
    "time": 8,
    "header_bytes": 8,
    "variant": 44,
    "records": 8,
    "record_s": 8,
    "signals": 4,
}
SIGNAL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical_min": 8,
    "physical_max": 8,
    "digital_min": 8,
    "digital_max": 8,
    "filters": 80,
    "samples": 8,
    "reserved": 32,
}
"""Each field's width. A field is given for all signals before the next field starts."""


def read_header(file: BinaryIO) -> tuple[dict[str, str], list[dict[str, str]]]:
    """The fields of the file, and those of each signal. Raises `ValueError`."""
    (head,) = _read_fields(file, _FILE_FIELDS, 1)
    if head["version"] not in ("0", BDF_MARK):
        raise ValueError("it doesn't start as an EDF or BDF file does")
    count = int(head["signals"])
    if not 1 <= count <= 2 * MOST_CHANNELS:
        raise ValueError(f"its header gives {count} signals")
    return head, _read_fields(file, SIGNAL_FIELDS, count)


def header_bytes(head: Mapping[str, str], signals: Sequence[Mapping[str, str]]) -> bytes:
    """A header. Fields that aren't given are blank."""
    fields = [head.get(name, "").ljust(width) for name, width in _FILE_FIELDS.items()]
    fields += [
        signal.get(name, "").ljust(width) for name, width in SIGNAL_FIELDS.items() for signal in signals
    ]
    return "".join(fields).encode("latin-1")


def _read_fields(file: BinaryIO, widths: Mapping[str, int], count: int) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = [{} for _ in range(count)]
    for name, width in widths.items():
        for row in rows:
            raw = file.read(width)
            if len(raw) < width:
                raise ValueError("it ends inside its header")
            row[name] = decode(raw.strip(b" \0"))
    return rows
