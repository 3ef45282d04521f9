"""The stored recordings, which jobs read."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from nervelane.pipelines.settings import listed
from nervelane.service.errors import NotFoundError, RefusalError
from nervelane.service.store.folder import Folder

SUFFIXES = (".npz", ".edf", ".bdf", ".gdf", ".xdf", ".mat", ".csv", ".tsv", ".txt")
"""Only formats that stand alone. A header that names other files could name one outside the folder."""


class Recordings:
    """A recording's name ends in its format's suffix."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = Folder(data_dir / "recordings")

    async def all(self) -> list[dict[str, Any]]:
        """Each recording's description."""
        found = []
        for name in await asyncio.to_thread(self._folder.names):
            with contextlib.suppress(NotFoundError):
                found.append(await self.describe(name))
        return found

    async def find(self, name: str) -> Path:
        """Raises `NotFoundError`."""
        await self.describe(name)
        return self._folder.path(name)

    async def describe(self, name: str) -> dict[str, Any]:
        """Raises `NotFoundError`."""
        try:
            return {"name": name, "bytes": (await asyncio.to_thread(self._folder.path(name).stat)).st_size}
        except OSError:
            raise NotFoundError(
                f'There is no recording "{name}". Upload it to /v1/recordings/{name}.'
            ) from None

    async def put(self, name: str, pieces: AsyncIterator[bytes]) -> bool:
        """Store a file, and return whether its name is new."""
        path = self._folder.path(name)
        if path.suffix.lower() not in SUFFIXES:
            raise RefusalError(f"A recording's name must end in one of {listed(SUFFIXES)}.")
        existed = await asyncio.to_thread(path.exists)
        await self._folder.write_stream(name, pieces)
        return not existed

    async def delete(self, name: str) -> None:
        """Raises `NotFoundError`."""
        await self.find(name)
        await self._folder.delete(name)
