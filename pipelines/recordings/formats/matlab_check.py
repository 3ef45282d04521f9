"""Checks the size and structure of a MATLAB file. In SciPy's reader, a wrong type code kills the process."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from nervelane.pipelines.recordings.expansion import check_expansion, most_expanded_bytes

_HEADER_BYTES = 128
_ORDERS = {b"IM": "<", b"MI": ">"}
_MATRIX, _COMPRESSED = 14, 15
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_SPARSE = 5
_VALUE_CLASSES = range(4, 16)
"""Characters, sparse matrices and numbers, as opposed to cells and structs."""
_COMPLEX_FLAG = 0x800


def check(path: Path) -> None:
    """Raises `ValueError` if the file is cut off or malformed, and `RecordingError` if it expands too far."""
    file_bytes = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
        order = _ORDERS.get(head[-2:])
        if len(head) < _HEADER_BYTES or order is None:
            return
        if struct.unpack(f"{order}H", head[-4:-2])[0] >> 8 != 1:
            check_expansion(path.name, file_bytes, _hdf5_bytes(path))
            return
        content = memoryview(file.read())
    expanded = 0
    for kind, body in _elements(content, order):
        inner: Iterable[tuple[int, memoryview]] = [(kind, body)]
        if kind == _COMPRESSED:
            unpacker = zlib.decompressobj()
            unpacked = unpacker.decompress(body, most_expanded_bytes(file_bytes) - expanded + 1)
            check_expansion(path.name, file_bytes, expanded := expanded + len(unpacked))
            if not unpacker.eof:
                raise ValueError("a variable is cut off")
            inner = _elements(memoryview(unpacked), order)
        for inner_kind, inner_body in inner:
            if inner_kind == _MATRIX:
                _check_matrix(inner_body, order)


def _hdf5_bytes(path: Path) -> int:
    """Of all the arrays of a version 7.3 file. Without h5py, no reader opens it either."""
    try:
        import h5py
    except ImportError:
        return 0
    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(item.nbytes if isinstance(item, h5py.Dataset) else 0))
    return sum(sizes)


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if kind >> 16:  # Up to four bytes share the eight of their tag.
            yield kind & 0xFFFF, content[at + 4 : at + 8]
            at += 8
            continue
        if at + 8 + size > len(content):
            raise ValueError("a variable is cut off")
        yield kind, content[at + 8 : at + 8 + size]
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _check_matrix(content: memoryview, order: str) -> None:
    parts = list(_elements(content, order))
    if not parts:
        return
    if len(parts[0][1]) != 8:
        raise ValueError("a variable has no flags")
    (flags,) = struct.unpack_from(f"{order}I", parts[0][1])
    holds_values = flags & 0xFF in _VALUE_CLASSES
    # Flags, shape and name; then a sparse matrix's two indices; then the real and the imaginary values.
    least = 4 + 2 * (flags & 0xFF == _SPARSE) + bool(flags & _COMPLEX_FLAG)
    if holds_values and (len(parts) < least or len(parts[1][1]) < 8):
        raise ValueError("a variable lacks its shape or its values")
    for kind, body in parts:
        if kind == _MATRIX and not holds_values:
            _check_matrix(body, order)
        elif kind not in _VALUE_TYPES:
            raise ValueError(f"a variable has values of the unknown type {kind}")
