"""Stretches of a table in which nothing is amiss, read at the speed of NumPy's parser."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from nervelane.pipelines.recordings.text.dialect import SPACED_COMMA, Dialect
from nervelane.pipelines.recordings.text.rows import TOTALS

_NO_DATA = re.compile(rf"^ *([#%]|({'|'.join(TOTALS)})[ :]*$)", re.IGNORECASE | re.MULTILINE)


def columns(
    lines: list[str], dialect: Dialect, decimal: str | None, worded: Collection[int]
) -> list[Any] | None:
    """An array for each column of numbers, and a list of cells for each that is `worded`.

    None if any line needs a closer look.
    """
    delimiter, width = dialect.delimiter, len(dialect.headings)
    used = min(width, dialect.cells)
    if delimiter == SPACED_COMMA or all(place in worded for place in range(used)) or not lines[0].strip():
        return None
    if decimal == "," or '"' in lines[0]:
        text = "".join(lines)
        if ' "' in text or (decimal == "," and (delimiter == "," or "." in text)):
            return None
        if decimal == ",":
            lines = text.replace(",", ".").removesuffix("\n").split("\n")
    number = "f8" if decimal else "i8"  # The first mark must be judged.
    kinds = ["O" if place in worded or place >= width else number for place in range(dialect.cells)]
    try:
        table = np.loadtxt(
            lines,
            [(f"f{place}", kind) for place, kind in enumerate(kinds)],
            comments=None,
            delimiter=None if delimiter == " " else delimiter,
            quotechar='"',
            ndmin=1,
        )
    except ValueError:
        return None
    found: list[Any] = []
    for place, kind in enumerate(kinds):
        values = table[f"f{place}"]
        if kind != "O":
            found.append(values.astype(np.float64))
        else:  # There was no point before the commas became points.
            found.append([cell.replace(".", ",") for cell in values] if decimal == "," else values.tolist())
    if len(table) != len(lines) or any("".join(cells).strip() for cells in found[width:]):
        return None
    if any('"' in "".join(found[place]) for place in worded if place < used):
        return None
    if 0 in worded and _NO_DATA.search("\n".join(found[0])):
        return None
    return found[:width] + [[""] * len(lines)] * (width - used)
