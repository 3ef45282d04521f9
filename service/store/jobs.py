"""The stored jobs: a folder for each, with its record and the files that it made."""

import asyncio
import contextlib
import logging
import re
import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from nervelane.pipelines.common import atomic
from nervelane.service.common.replies import Reply
from nervelane.service.store.folder import Name, writing

log = logging.getLogger(__name__)

_RECORD = "job.json"


def now() -> datetime:
    """A job's times."""
    return datetime.now(UTC)


class Job(Reply):
    """A job, and how it stands."""

    format_version: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    kind: str
    request: dict[str, Any]
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    progress: float = 0.0
    """From 0 to 1."""
    step: str | None = None
    created_at: datetime = Field(default_factory=now)
    ended_at: datetime | None = None
    result: dict[str, Any] | None = None
    """Once it is done. Each kind has its own."""
    files: list[Name] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    """What deserves a look, such as a recording that is cut off."""
    problem: str | None = None

    @property
    def is_over(self) -> bool:
        """Whether nothing more will happen."""
        return self.state not in ("queued", "running")


class JobStore:
    """A folder is ours only if it holds a record whose id is the folder's name. No other is touched."""

    def __init__(self, data_dir: Path) -> None:
        self._path = (data_dir / "jobs").absolute()

    def folder(self, job: Job) -> Path:
        """Where its inputs and its files are."""
        return self._path / job.id

    async def load(self) -> list[Job]:
        """Oldest first."""
        return sorted(await asyncio.to_thread(self._read_all), key=lambda job: job.created_at)

    async def save(self, job: Job) -> None:
        """Write the record. Raises `StorageError`."""
        with writing(self._path):
            await asyncio.to_thread(self._write, self.folder(job), job.model_dump_json().encode())

    async def tidy(self, job: Job) -> None:
        """Remove all of a job's folder but its record and its `files`."""
        await asyncio.to_thread(self._tidy, self.folder(job), {_RECORD, *job.files})

    async def delete(self, job: Job) -> None:
        """Remove its folder."""
        await asyncio.to_thread(shutil.rmtree, self.folder(job), ignore_errors=True)

    def _read_all(self) -> list[Job]:
        found = []
        for record in self._path.glob(f"*/{_RECORD}"):
            if re.fullmatch("[0-9a-f]{12}", record.parent.name):
                try:
                    if (job := Job.model_validate_json(record.read_bytes())).id == record.parent.name:
                        found.append(job)
                except (OSError, ValidationError):
                    log.warning("%s is no job's record, and is left as it is.", record)
        return found

    def _write(self, folder: Path, content: bytes) -> None:
        for each in (self._path, folder):
            each.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
        atomic.write_atomically(folder / _RECORD, content)

    @staticmethod
    def _tidy(folder: Path, kept: set[str]) -> None:
        for path in folder.glob("*"):
            if path.name not in kept:
                with contextlib.suppress(OSError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
