"""Stretches of a table in which nothing is amiss, read by Arrow's parser."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.text.dialect import SPACED_COMMA, Dialect
from nervelane.pipelines.recordings.text.rows import TOTALS

_NO_DATA = re.compile(rf"\n *(?:[#%]|(?:{'|'.join(TOTALS)})[ :]*$)", re.IGNORECASE | re.MULTILINE)


class Cells(NamedTuple):
    """A column as it is written. Its rows have `texts[rows]`."""

    texts: list[str]
    rows: NDArray[np.integer] | slice = slice(None)


def columns(
    content: bytes, lines: int, dialect: Dialect, decimal: str | None, worded: Mapping[int, bool]
) -> list[NDArray[np.float64] | Cells] | None:
    """Each column as numbers, or as cells if it is `worded`. None if any line needs a closer look.

    `worded` says of each whether its cells mostly differ, as times do and labels don't.
    """
    import pyarrow
    from pyarrow import csv

    delimiter, width = dialect.delimiter, len(dialect.headings)
    numeric = [place for place in range(min(width, dialect.cells)) if place not in worded]
    if delimiter in (SPACED_COMMA, decimal) or not numeric:
        return None
    kinds = {
        str(place): pyarrow.dictionary(pyarrow.int32(), pyarrow.string()) for place in range(dialect.cells)
    }
    kinds |= {str(place): pyarrow.string() for place in range(dialect.cells) if worded.get(place)}
    # Whole numbers until the decimal mark is known, since the first one must be judged.
    kinds |= {str(place): pyarrow.float64() if decimal else pyarrow.int64() for place in numeric}
    try:
        table = csv.read_csv(
            pyarrow.BufferReader(content),
            csv.ReadOptions(column_names=list(kinds), use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(
                column_types=kinds,
                null_values=[] if delimiter == " " else ["", " "],
                decimal_point=decimal or ".",
                check_utf8=False,
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    if table.num_rows != lines:
        return None
    found: list[NDArray[np.float64] | Cells] = []
    hollow = np.ones(lines, bool)
    for place, column in enumerate(table.columns):
        if place < width and place not in worded:
            found.append(values := column.to_numpy().astype(np.float64, copy=False))
            hollow &= np.isnan(values) if column.null_count else False
            continue
        if worded.get(place):
            cells = Cells(column.to_numpy().tolist())
        else:
            coded = column.combine_chunks()
            cells = Cells(coded.dictionary.to_pylist(), coded.indices.to_numpy())
        whole = "\n".join(["", *cells.texts])
        if ' "' in whole or (place >= width and whole.strip()) or (place == 0 and _NO_DATA.search(whole)):
            return None
        if hollow.any():
            hollow &= np.array([not cell.strip() for cell in cells.texts])[cells.rows]
        found.append(cells)
    absent = [Cells([""], np.zeros(lines, int))] * (width - dialect.cells)
    return None if hollow.any() else [*found[:width], *absent]
