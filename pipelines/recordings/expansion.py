"""The limit on what a compressed file may expand to, and NumPy archives read within it."""

import bz2
import copy
import io
import zipfile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.limits import FREE_EXPANSION_BYTES, MOST_EXPANSION


def most_expanded_bytes(file_bytes: int) -> int:
    """What a file of this size may expand to."""
    return FREE_EXPANSION_BYTES + MOST_EXPANSION * file_bytes


def check_expansion(name: str, file_bytes: int, expanded_bytes: int) -> None:
    """Raises `RecordingError` above the limit."""
    if expanded_bytes > most_expanded_bytes(file_bytes):
        raise RecordingError(
            f"{name} expands to more than the limit for a compressed file, which is {MOST_EXPANSION} times "
            f"its size plus {FREE_EXPANSION_BYTES >> 20} MiB. If it is sound, save it uncompressed."
        )


def read_npz(name: str, file: IO[bytes], without: str = "") -> dict[str, NDArray[Any]]:
    """Every array, `without` that member.

    Raises `RecordingError` for a pickle and above the limit, and anything for damage.
    """
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        members = [member for member in members if member.filename != without]
        check_expansion(name, file.seek(0, io.SEEK_END), sum(member.file_size for member in members))
        return {member.filename.removesuffix(".npy"): _array(name, archive, member) for member in members}


def _array(name: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with _opened(archive, member) as content:
        try:
            array = np.lib.format.read_array(content, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise RecordingError(
                f'"{member.filename.removesuffix(".npy")}" in {name} is pickled, and pickles can run code, '
                "so they are never loaded. Save it as an array of numbers or strings."
            ) from None
    if array.size > member.file_size:
        raise ValueError("an array has more values than bytes")
    return np.asarray(array)


def _opened(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """zipfile stops at a member's declared size only where it is stored or deflated."""
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return archive.open(member)
    if member.compress_type != zipfile.ZIP_BZIP2:
        raise ValueError("it is compressed with neither deflate nor bzip2")
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC  # It is of the unpacked bytes, which bzip2 checks by itself.
    with archive.open(packed) as raw, bz2.open(raw) as unpacked:
        return io.BytesIO(unpacked.read(member.file_size))
