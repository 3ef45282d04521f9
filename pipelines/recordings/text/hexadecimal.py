"""The rows of hexadecimal counts that an OpenBCI board writes to its SD card."""

import logging
import re
from itertools import islice
from pathlib import Path

import numpy as np

from nervelane.pipelines.channels.devices import OPENBCI_CARD
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.text.headings import Heading
from nervelane.pipelines.recordings.text.table import Field, Table

logger = logging.getLogger(__name__)

_ROW = re.compile(rb"([0-9A-F]{2}(?:,[0-9A-F]{6}){8,16})(?:,[0-9A-F]{4}){0,3},?\s*")
"""A counter, the channels, and now and then the accelerometer."""
_HEAD_BYTES = 1 << 13


def read_table(path: Path) -> Table | None:
    """None if the file is of another kind."""
    with path.open("rb") as file:
        head = list(islice(file.read(_HEAD_BYTES).splitlines(), 40))
        rows = [match[1] for line in head if (match := _ROW.fullmatch(line))]
        if 2 * len(rows) <= len(head) or not re.search(rb"[A-F]", b"".join(rows)):
            return None
        file.seek(0)
        size, content, lines, joins, damaged = max(map(len, rows)), bytearray(), [], [], []
        for number, line in enumerate(file, 1):
            if (match := _ROW.fullmatch(line)) and len(match[1]) == size:
                content += bytes.fromhex(match[1].replace(b",", b"").decode())
                lines.append(number)
            elif line.startswith(b"%Total time"):  # After the footer comes whatever the card held before.
                break
            elif line.startswith(b"%START"):
                joins.append(number)
            elif b"," in line and not line.startswith(b"%"):
                damaged.append(number)
    if damaged:
        logger.warning("%s has damaged rows, which are skipped: line %s.", path.name, listed(damaged, 5))
    table = np.frombuffer(content, np.uint8).reshape(len(lines), -1)
    counts = table[:, 1::3].view(np.int8) * 65536.0 + table[:, 2::3] * 256.0 + table[:, 3::3]
    fields = [Field(Heading("Sample Index"), table[:, 0].astype(np.float64))]
    fields += [Field(Heading(), values) for values in counts.T]
    return Table(path.name, [OPENBCI_CARD], False, fields, np.array(lines), joins)
