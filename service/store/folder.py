"""Named files that are written whole or not at all, and never on the event loop's thread."""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import filelock

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines import atomic
from nervelane.service.errors import RefusalError, StorageError

log = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
"""With no separator and no leading dot, a name can't lead out of its folder."""


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Can't write to {path}: {error.strerror}. Free some space, or check the folder's permissions."
        ) from None


def lock_data_dir(data_dir: Path) -> filelock.BaseFileLock:
    """Two services on one folder would each restore its pipelines, and both drive the outputs."""
    with _writing(data_dir):
        data_dir.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(data_dir / "service.lock", thread_local=False)
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            raise NervelaneError(
                f"Another service uses {data_dir}. Stop it, or give another --data-dir."
            ) from None
    return lock


class Folder:
    """The files in one folder that end in `suffix`."""

    def __init__(self, path: Path, suffix: str = "") -> None:
        self._path, self._suffix = path, suffix
        self.damaged: dict[str, str] = {}
        """Why a stored file didn't load. The file is left as it is."""
        with _writing(path):
            path.mkdir(exist_ok=True)
            for leftover in path.glob(f".*{atomic.PARTIAL_SUFFIX}"):
                leftover.unlink()

    def path(self, name: str) -> Path:
        """Where `name` is kept."""
        if not re.fullmatch(NAME_PATTERN, name):
            raise RefusalError(
                f'"{name}" is not a name. Use up to 64 letters, digits, dots, dashes and underscores.'
            )
        return self._path / f"{name}{self._suffix}"

    def names(self) -> list[str]:
        """What is stored. This reads the disk."""
        found = (path.name.removesuffix(self._suffix) for path in self._path.glob(f"*{self._suffix}"))
        return sorted(name for name in found if re.fullmatch(NAME_PATTERN, name))

    def note_damage(self, name: str, problem: object) -> None:
        """Record that a file didn't load."""
        self.damaged[name] = str(problem)
        log.error("%s was not loaded: %s", self.path(name), problem)

    async def read(self, name: str) -> bytes:
        """A file's content."""
        try:
            return await asyncio.to_thread(self.path(name).read_bytes)
        except OSError as error:
            raise StorageError(f"Can't read {self.path(name)}: {error.strerror}.") from None

    async def write(self, name: str, content: bytes) -> None:
        """Store a file, or leave the old one as it was."""
        with _writing(self._path):
            await asyncio.to_thread(atomic.write_atomically, self.path(name), content)
        self.damaged.pop(name, None)

    async def write_stream(self, name: str, pieces: AsyncIterator[bytes]) -> None:
        """The same, for a file that needn't fit in memory."""
        path = self.path(name)
        partial = atomic.partial_path(path)
        with _writing(self._path):
            try:
                with await asyncio.to_thread(partial.open, "wb") as file:
                    async for piece in pieces:
                        await asyncio.to_thread(file.write, piece)
                    await asyncio.to_thread(file.flush)
                await asyncio.to_thread(atomic.commit, partial, path)
            finally:
                await asyncio.to_thread(partial.unlink, missing_ok=True)

    async def delete(self, name: str) -> None:
        """Remove a file if it is there. This works on a full disk."""
        with _writing(self._path):
            await asyncio.to_thread(self.path(name).unlink, missing_ok=True)
            await asyncio.to_thread(atomic.sync_folder, self._path)
        self.damaged.pop(name, None)
