"""The rows of hexadecimal counts that an OpenBCI board writes to its SD card."""

import logging
import re
import unicodedata
from pathlib import Path

import numpy as np

from nervelane.pipelines.channels.devices import OPENBCI_CARD
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.common.text import decode, open_text
from nervelane.pipelines.recordings.text.headings import Heading
from nervelane.pipelines.recordings.text.table import Field, Table

logger = logging.getLogger(__name__)

_USUAL_ROW = re.compile(r"([0-9A-F]{2}(?:,[0-9A-F]{6}){8,16})(?:,[0-9A-F]{4}){0,3}\n")
"""A counter, the channels, and now and then the accelerometer."""
_CELL = re.compile(r"(?<![\w.-])[0-9A-F]+(?!\w|\.\d)")
_JUDGED_LINES = 40


def read_table(path: Path) -> Table | None:
    """None if the file is of another kind."""
    with path.open("rb") as start:
        head = decode(start.read(200 * _JUDGED_LINES)).splitlines()[:_JUDGED_LINES]
    rows = [row for line in head if (row := _digits(line))]
    if 2 * len(rows) <= len(head) or not re.search("[A-F]", "".join(rows)):
        return None
    with open_text(path) as file:
        size, content, lines, joins, damaged = max(map(len, rows)), bytearray(), [], [], []
        for number, line in enumerate(file, 1):
            if len(row := _digits(line)) == size:
                content += bytes.fromhex(row)
                lines.append(number)
            elif "%Total time" in line:  # After the footer comes whatever the card held before.
                break
            elif "%START" in line:
                joins.append(number)
            elif "%" not in line and len(_CELL.findall(line)) > 1:
                damaged.append(number)
    if damaged:
        logger.warning("%s has damaged rows, which are skipped: line %s.", path.name, listed(damaged, 5))
    table = np.frombuffer(content, np.uint8).reshape(len(lines), -1)
    counts = table[:, 1::3].view(np.int8) * 65536.0 + table[:, 2::3] * 256.0 + table[:, 3::3]
    fields = [Field(Heading("Sample Index"), table[:, 0].astype(np.float64))]
    fields += [Field(Heading(), values) for values in counts.T]
    return Table(path.name, [OPENBCI_CARD], False, fields, np.array(lines), joins)


def _digits(line: str) -> str:
    """Those of the counter and the channels, however the row was saved; or none."""
    if match := _USUAL_ROW.fullmatch(line):
        return match[1].replace(",", "")
    cells = _CELL.findall(unicodedata.normalize("NFKC", line).upper())
    counters, channels = ([cell for cell in cells if len(cell) == size] for size in (2, 6))
    return "".join([*counters, *channels]) if len(counters) == 1 and len(channels) in (8, 16) else ""
