"""Users' text files, in whichever encoding an editor or a spreadsheet saved them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

# A table of numbers has too few letters to tell one code page from another.
_ENCODINGS = (
    *("ascii", "cp1252", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
_BLOCK_BYTES = 1 << 16


def open_text(path: Path) -> TextIO:
    """For reading. The file is never in memory whole."""
    with path.open("rb") as file:
        blocks = enumerate(iter(lambda: file.read(_BLOCK_BYTES), b""))
        # The first accent may come after any amount of ASCII.
        encoding = _encoding(block for number, block in blocks if number == 0 or not block.isascii())
    return path.open(encoding=encoding, errors="replace")


def decode(content: bytes) -> str:
    """Text that is in memory, such as a field of a binary file."""
    return content.decode(_encoding([content]), errors="replace")


def _encoding(blocks: Iterable[bytes]) -> str:
    from chardet import UniversalDetector

    detector = UniversalDetector(include_encodings=_ENCODINGS)
    for block in blocks:
        detector.feed(block)
        if detector.done:
            break
    # It names none for a file that a crash padded with zeros.
    return detector.close()["encoding"] or "cp1252"
