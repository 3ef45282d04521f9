"""The stored recordings, uploaded or made by the service."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nervelane.pipelines.settings import listed
from nervelane.service.errors import ConflictError, NotFoundError, RefusalError
from nervelane.service.store.folder import Folder

if TYPE_CHECKING:
    from nervelane.service.runtime.take import Take

SUFFIXES = (".npz", ".edf", ".bdf", ".gdf", ".xdf", ".mat", ".csv", ".tsv", ".txt")
"""Only formats that stand alone. A header that names other files could name one outside the folder."""


class Recordings:
    """A recording's name ends in its format's suffix."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = Folder(data_dir / "recordings")
        self.takes: dict[str, Take] = {}
        """The files that this service has recorded, or is recording."""

    async def all(self) -> list[dict[str, Any]]:
        """Each recording's description."""
        found = []
        for name in await asyncio.to_thread(self._folder.names):
            with contextlib.suppress(NotFoundError):
                found.append(await self.describe(name))
        return found

    async def find(self, name: str) -> Path:
        """The path of a file that is no longer being written. Raises `NotFoundError` or `ConflictError`."""
        await self.describe(name)
        self._check_finished(name)
        return self._folder.path(name)

    async def describe(self, name: str) -> dict[str, Any]:
        """Raises `NotFoundError`."""
        try:
            size = (await asyncio.to_thread(self._folder.path(name).stat)).st_size
        except OSError:
            raise NotFoundError(
                f'There is no recording "{name}". Upload it to /v1/recordings/{name}.'
            ) from None
        stored = {"name": name, "bytes": size, "state": "stored", "pipeline": None, "problem": None}
        return stored | (self.takes[name].describe(name) if name in self.takes else {})

    async def reserve(self, name: str, take: "Take") -> Path:
        """A path for a new recording. An existing file is never recorded over."""
        path = self._folder.path(name).absolute()
        if await asyncio.to_thread(path.exists) or name in self.takes:
            raise ConflictError(f'The recording "{name}" exists. Choose another name, or delete it.')
        self.takes[name] = take
        return path

    def _check_finished(self, name: str) -> None:
        if name in self.takes and self.takes[name].describe(name)["state"] == "recording":
            raise ConflictError(
                f'"{name}" is still being recorded. POST to /v1/recordings/{name}/stop first.'
            )

    async def put(self, name: str, pieces: AsyncIterator[bytes]) -> bool:
        """Store a file, and return whether its name is new."""
        path = self._folder.path(name)
        if path.suffix.lower() not in SUFFIXES:
            raise RefusalError(f"A recording's name must end in one of {listed(SUFFIXES)}.")
        self._check_finished(name)
        existed = await asyncio.to_thread(path.exists)
        await self._folder.write_stream(name, pieces)
        self.takes.pop(name, None)
        return not existed

    async def delete(self, name: str) -> None:
        """Raises `NotFoundError`."""
        await self.find(name)
        await self._folder.delete(name)
        self.takes.pop(name, None)
