"""Named files that are written whole or not at all, and never on the event loop's thread."""

import asyncio
import contextlib
import logging
import os
import re
import unicodedata
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import filelock
from pydantic import StringConstraints, TypeAdapter, ValidationError

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import atomic
from nervelane.service.common.errors import ConflictError, RefusalError, StorageError

log = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
"""With no separator and no leading dot, a name can't lead out of its folder."""
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
FileName = Annotated[str, StringConstraints(pattern=r"^[^\W_][\w .+()-]*$", max_length=200)]
"""A recording's, which keeps the name that it had on the user's machine, in any script."""

_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)\d) *(\..*)?", re.IGNORECASE)
"""On Windows, these names are devices in every folder, with any ending."""
_URGENT = ThreadPoolExecutor(1)
_NAMES = TypeAdapter(Name), "up to 64 letters, digits, dots, dashes and underscores"
_FILE_NAMES = TypeAdapter(FileName), "up to 200 bytes of letters, digits, spaces and . _ - + ( )"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make an `OSError` a refusal."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Can't write to {path}: {error.strerror}. Free some space, or check the folder's permissions."
        ) from None


def lock_data_dir(data_dir: Path) -> filelock.BaseFileLock:
    """Two services on one folder would each restore its pipelines, and both drive the outputs."""
    with writing(data_dir):
        data_dir.mkdir(atomic.PRIVATE_FOLDER, parents=True, exist_ok=True)
        lock = filelock.FileLock(data_dir / "service.lock", mode=atomic.PRIVATE_FILE, thread_local=False)
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            raise NervelaneError(
                f"Another service uses {data_dir}. Stop it, or give another --data-dir."
            ) from None
    return lock


class Folder:
    """The files in one folder that end in `suffix`. Only the service's user can enter it."""

    def __init__(self, path: Path, suffix: str = "", *, has_file_names: bool = False) -> None:
        self._path, self._suffix = path.absolute(), suffix
        self._names, self._rule = _FILE_NAMES if has_file_names else _NAMES
        self.damaged: dict[str, str] = {}
        """Why a stored file didn't load. The file is left as it is."""
        with writing(path):
            path.mkdir(exist_ok=True)
            with contextlib.suppress(PermissionError):  # It is another user's, or its disk has no modes.
                path.chmod(atomic.PRIVATE_FOLDER)
            for leftover in path.glob(atomic.PARTIAL_NAMES):
                leftover.unlink()

    def path(self, name: str) -> Path:
        """Where `name` is kept."""
        if not self._is_name(name):
            raise RefusalError(f'"{name}" is not a name. Use {self._rule}.')
        if os.name == "nt" and _DEVICE.fullmatch(name):
            raise RefusalError(f'Windows keeps the name "{name}" for a device. Choose another.')
        return self._path / f"{name}{self._suffix}"

    async def check_spelling(self, name: str) -> None:
        """Raises `ConflictError` if the disk takes Grip for a stored grip, as on Windows and macOS."""
        if await asyncio.to_thread(self._is_anothers, name):
            raise ConflictError(
                f'"{name}" differs from a stored name only in case, which this disk ignores. '
                "Spell it as that one is, or choose another name."
            )

    def names(self) -> list[str]:
        """What is stored. This reads the disk."""
        found = (path.name.removesuffix(self._suffix) for path in self._path.glob(f"*{self._suffix}"))
        return sorted(filter(self._is_name, found))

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
        await self.check_spelling(name)
        with writing(self._path):
            await asyncio.to_thread(atomic.write_atomically, self.path(name), content)
        self.damaged.pop(name, None)

    @contextlib.asynccontextmanager
    async def staged(self, pieces: AsyncIterator[bytes] | None = None) -> AsyncIterator[Path]:
        """A path in the folder, with `pieces` written to it. It is removed unless it is given to `commit`."""
        partial = atomic.partial_path(self._path / "staged")
        try:
            if pieces is not None:
                with writing(self._path), await asyncio.to_thread(atomic.create, partial) as file:
                    async for piece in pieces:
                        await asyncio.to_thread(file.write, piece)
                    await asyncio.to_thread(file.close)
            yield partial
        finally:
            with contextlib.suppress(OSError):
                await asyncio.to_thread(partial.unlink)

    async def commit(self, name: str, staged: Path) -> None:
        """Give a staged file its name."""
        await self.check_spelling(name)
        with writing(self._path):
            await asyncio.to_thread(atomic.commit, staged, self.path(name))
        self.damaged.pop(name, None)

    async def delete(self, name: str) -> None:
        """Remove a file if it is there. This works on a full disk."""
        with writing(self._path):
            await asyncio.to_thread(self._unlink, name)
            await asyncio.to_thread(atomic.sync_folder, self._path)
        self.damaged.pop(name, None)

    async def delete_at_once(self, name: str) -> None:
        """The same, but it waits neither for other files' threads nor, behind an upload, for the disk."""
        loop = asyncio.get_running_loop()
        with writing(self._path):
            await loop.run_in_executor(_URGENT, self._unlink, name)
        loop.run_in_executor(None, atomic.sync_folder, self._path)

    def _unlink(self, name: str) -> None:
        if not self._is_anothers(name):
            atomic.patiently(lambda: self.path(name).unlink(missing_ok=True))

    def _is_anothers(self, name: str) -> bool:
        path = self.path(name)
        if not os.path.exists(path):  # noqa: PTH110
            return False
        spelt = unicodedata.normalize("NFC", path.name)
        return all(unicodedata.normalize("NFC", each.name) != spelt for each in self._path.iterdir())

    def _is_name(self, name: str) -> bool:
        try:
            return len(self._names.validate_python(name).encode()) <= 200
        except ValidationError:
            return False
