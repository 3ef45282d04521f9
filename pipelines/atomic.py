"""Files that are either whole or absent, whenever the process or the machine stops."""

import os
import secrets
from pathlib import Path
from typing import TypeAlias

from nervelane.kernels.errors import NervelaneError

FilePath: TypeAlias = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"


def partial_path(path: Path) -> Path:
    """A fresh name beside `path`, to write to before `commit`."""
    return path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")


def commit(partial: Path, path: Path) -> None:
    """Make a finished file durable, and give it its name."""
    with partial.open("r+b") as file:
        os.fsync(file.fileno())
    partial.replace(path)
    sync_folder(path.parent)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    partial = partial_path(path)
    try:
        partial.write_bytes(content)
        commit(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def save(content: bytes, path: FilePath, failure: type[NervelaneError] = NervelaneError) -> None:
    """`write_atomically` to a path that a user gave."""
    try:
        write_atomically(Path(path), content)
    except OSError as error:
        raise failure(f"Can't write {os.fspath(path)}: {error.strerror}.") from None


def sync_folder(folder: Path) -> None:
    """Make a rename or a deletion survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
