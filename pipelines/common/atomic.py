"""Files that are either whole or absent, whenever the process or the machine stops.

They may hold a wearer's signal, so only their owner can read them.
"""

import contextlib
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeAlias

from nervelane.kernels.errors import NervelaneError

FilePath: TypeAlias = str | os.PathLike[str]
Content: TypeAlias = bytes | Callable[[BinaryIO], object]
"""A file's bytes, or a function that writes them."""

PARTIAL_NAMES = f".{'[0-9a-f]' * 16}.partial"
"""The pattern of `partial_path`'s names."""
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
_OPEN_FILES_BLOCK_S = 2.0 if os.name == "nt" else 0.0


def partial_path(path: Path) -> Path:
    """A fresh name beside `path`, to write to before `commit`."""
    return path.with_name(f".{secrets.token_hex(8)}.partial")


def create(path: Path) -> BinaryIO:
    """Open a new file for its owner alone. Raises `FileExistsError`."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, PRIVATE_FILE))


def commit(partial: Path, path: Path) -> None:
    """Make a finished file durable, and give it its name."""
    with partial.open("r+b") as file:
        os.fsync(file.fileno())
    with contextlib.suppress(PermissionError):  # Some file systems have no modes.
        partial.chmod(PRIVATE_FILE)
    patiently(lambda: partial.replace(path))
    sync_folder(path.parent)


def patiently(change: Callable[[], object]) -> None:
    """Replace or remove a file. Windows refuses while anyone, such as a virus scanner, has it open."""
    end = time.monotonic() + _OPEN_FILES_BLOCK_S
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if time.monotonic() < end:
                time.sleep(0.02)
                continue
            if _OPEN_FILES_BLOCK_S:
                error.strerror = "another program may have it open"
            raise


def write_atomically(path: Path, content: Content) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    partial = partial_path(path)
    try:
        with create(partial) as file:
            content(file) if callable(content) else file.write(content)
        commit(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def save(content: Content, path: FilePath, failure: type[NervelaneError] = NervelaneError) -> None:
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
