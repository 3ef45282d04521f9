"""The stored recordings, uploaded or made by the service."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.settings import Settings, listed
from nervelane.service.common.errors import ConflictError, NotFoundError, RefusalError
from nervelane.service.common.replies import Reply
from nervelane.service.store.folder import Folder

log = logging.getLogger(__name__)

SUFFIXES = (".npz", ".edf", ".bdf", ".gdf", ".xdf", ".c3d", ".mat", ".csv", ".tsv", ".txt")
"""Only formats that stand alone. A header that names other files could name one outside the folder."""

_CUT_SHORT = (
    "The recording ended early: the service was killed, or the disk was full. What was written is kept."
)


class RecordingStatus(Reply):
    """A recording's file."""

    name: str
    bytes: int
    state: Literal["recording", "stored", "failed"]
    """One that `failed` ended early, and holds what came until then."""
    pipeline: str | None
    """The one that it is of, if that is known."""
    problem: str | None
    needed_by: list[str]
    """Why it can't be replaced or deleted."""


class _Note(Settings):
    pipeline: str | None = None
    problem: str | None = _CUT_SHORT


class Recordings:
    """A recording's name ends in its format's suffix.

    A live recording has a note from before its first byte until it is complete. So whatever ends it early,
    even with no room or time to write why, the note is left to say so.
    """

    def __init__(self, data_dir: Path) -> None:
        self.folder = Folder(data_dir / "recordings", has_file_names=True)
        self._note_files = Folder(data_dir / "unfinished", ".json", has_file_names=True)
        self._wanted = Folder(data_dir / "pipelines", ".recording")
        self._notes: dict[str, _Note] = {}
        self._open: set[str] = set()
        self._claims: list[tuple[frozenset[str], str]] = []

    @property
    def failed(self) -> int:
        """How many ended early."""
        return sum(bool(note.problem) for name, note in self._notes.items() if name not in self._open)

    async def load(self) -> None:
        """Read the notes of those that ended early."""
        stored = await asyncio.to_thread(self.folder.names)
        for name in set(await asyncio.to_thread(self._note_files.names)).intersection(stored):
            try:
                self._notes[name] = _Note.model_validate_json(await self._note_files.read(name))
            except (NervelaneError, ValidationError):
                self._notes[name] = _Note()

    async def all(self) -> list[RecordingStatus]:
        """In order of their names."""
        found = []
        for name in await asyncio.to_thread(self.folder.names):
            with contextlib.suppress(NotFoundError):
                found.append(await self.describe(name))
        return found

    async def find(self, name: str) -> Path:
        """The path of a file that is no longer being written. Raises `NotFoundError` or `ConflictError`."""
        await self.describe(name)
        await self.folder.check_spelling(name)
        self._check_finished(name)
        return self.folder.path(name)

    async def describe(self, name: str) -> RecordingStatus:
        """Raises `NotFoundError`."""
        try:
            size = (await asyncio.to_thread(self.folder.path(name).stat)).st_size
        except OSError:
            raise NotFoundError(
                f'There is no recording "{name}". Upload it to /v1/recordings/{name}.'
            ) from None
        note, is_open = self._notes.get(name, _Note(problem=None)), name in self._open
        return RecordingStatus(
            name=name,
            bytes=size,
            state="recording" if is_open else "failed" if note.problem else "stored",
            pipeline=note.pipeline,
            problem=None if is_open else note.problem,
            needed_by=self._needed_by(name),
        )

    def claim(self, names: Iterable[str], reason: str) -> Callable[[], None]:
        """Keep these files as they are, until what this returns is called."""
        self._claims.append(claim := (frozenset(names), reason))
        return lambda: self._claims.remove(claim)

    async def begin(self, name: str, pipeline: str) -> Path:
        """A path for a live recording, until `end`. An existing file is never recorded over."""
        path = self.folder.path(name)
        if await asyncio.to_thread(path.exists) or name in self._open:
            raise ConflictError(f'The recording "{name}" exists. Choose another name, or delete it.')
        self._open.add(name)
        try:
            await self._note(name, _Note(pipeline=pipeline))
        except BaseException:
            self._open.remove(name)
            del self._notes[name]
            raise
        return path

    async def end(self, name: str, pipeline: str, problem: str | None) -> None:
        """Nothing more is written to it. With a `problem`, it ended early."""
        note = _Note(pipeline=pipeline, problem=problem)
        try:
            await self._note(name, note)
        except NervelaneError as error:
            log.error("%s", error)
        finally:
            self._open.discard(name)

    async def wanted(self, pipeline: str) -> bytes | None:
        """What `want` stored, if anything."""
        with contextlib.suppress(NervelaneError):
            return await self._wanted.read(pipeline)
        return None

    async def want(self, pipeline: str, request: bytes | None) -> None:
        """Keep across restarts that a pipeline is to be recorded, or with None that it isn't."""
        await (self._wanted.delete(pipeline) if request is None else self._wanted.write(pipeline, request))

    async def abandon(self, name: str) -> None:
        """Undo `begin`, for a recording that never started."""
        with contextlib.suppress(NervelaneError):
            await self._remove(name)
        self._open.discard(name)

    async def put(self, name: str, pieces: AsyncIterator[bytes]) -> bool:
        """Store a file, and return whether its name is new."""
        path = self.folder.path(name)
        if path.suffix.lower() not in SUFFIXES:
            raise RefusalError(f"A recording's name must end in one of {listed(SUFFIXES)}.")
        self._check_free(name)
        async with self.folder.staged(pieces) as staged:
            size, existed = await asyncio.to_thread(lambda: (staged.stat().st_size, path.exists()))
            if not size:
                raise RefusalError(f"{name} is empty. Check the file, and send it again.")
            self._check_free(name)  # The upload may have taken minutes.
            await self.folder.commit(name, staged)
        await self._forget_note(name)
        return not existed

    async def delete(self, name: str) -> None:
        """Raises `NotFoundError` or `ConflictError`."""
        await self.describe(name)
        await self.folder.check_spelling(name)
        self._check_free(name)
        await self._remove(name)

    def _needed_by(self, name: str) -> list[str]:
        return [reason for names, reason in self._claims if name in names]

    def _check_finished(self, name: str) -> None:
        if name in self._open:
            raise ConflictError(
                f'"{name}" is still being recorded. POST to /v1/recordings/{name}/stop first.'
            )

    def _check_free(self, name: str) -> None:
        self._check_finished(name)
        if reasons := self._needed_by(name):
            raise ConflictError(f'"{name}" is in use. {reasons[0]} Wait for it, or cancel it.')

    async def _note(self, name: str, note: _Note) -> None:
        self._notes[name] = note
        if note.problem:
            await self._note_files.write(name, note.model_dump_json().encode())
        else:
            await self._note_files.delete(name)

    async def _forget_note(self, name: str) -> None:
        self._notes.pop(name, None)
        await self._note_files.delete(name)

    async def _remove(self, name: str) -> None:
        await self.folder.delete(name)
        await self._forget_note(name)
