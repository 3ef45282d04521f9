"""The bridges that the service runs, each in a process of its own. They come back after a restart."""

import asyncio
import contextlib
import dataclasses
import logging
import re
from typing import Literal

from pydantic import TypeAdapter
from pydantic_core import to_json

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.bridges.settings import AnyBridge, BrainFlowBridge, Health, news
from nervelane.pipelines.common import children
from nervelane.pipelines.common.settings import Settings, validating
from nervelane.service.common.config import Config
from nervelane.service.common.errors import ConflictError, NotFoundError, RefusalError, TooManyError
from nervelane.service.common.replies import Reply
from nervelane.service.store.folder import Folder

log = logging.getLogger(__name__)

SYNTHETIC = "synthetic"
"""BrainFlow's simulated board, which opens nothing."""
_ON_A_PORT = re.compile(r"cyton(-daisy)?|ganglion|freeeeg\d+|.*-bled")
_MOST_BRIDGES = 16
_RESTART_S = 5.0
_RELEASE_S = 1.5
_HEALTH = TypeAdapter(Health)


class BridgeStatus(Reply):
    """A bridge. Its stream has the same name."""

    name: str
    settings: AnyBridge
    state: Literal["connecting", "streaming"]
    problem: str | None
    """Why it isn't streaming, with the remedy."""
    channels: list[str]
    rate_hz: float | None
    samples: int
    lost_samples: int
    """By the board's packet counter, or else by its damaged lines. The counts start anew with its process."""
    damaged_lines: int
    reconnects: int


class _Stored(Settings):
    format_version: Literal[1] = 1
    settings: AnyBridge


class _Running:
    """Starts the process again whenever it ends, since a board's driver may crash."""

    def __init__(self, name: str, settings: AnyBridge, refusal: str | None = None) -> None:
        self.name, self.settings, self.health = name, settings, Health(problem=refusal)
        self._task = None if refusal else asyncio.create_task(self._keep_running())

    def describe(self) -> BridgeStatus:
        return BridgeStatus(name=self.name, settings=self.settings, **dataclasses.asdict(self.health))

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _keep_running(self) -> None:
        while True:
            with contextlib.suppress(OSError):
                await self._run()
            if self.health.problem is None:
                self._hear(Health(problem="The bridge's process has ended."))
            await asyncio.sleep(_RESTART_S)

    async def _run(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *children.command("nervelane.pipelines.bridges.process"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=children.environment({"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}),
            limit=1 << 22,
        )
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(to_json([self.name, self.settings]) + b"\n")
            while (line := await process.stdout.readline()).endswith(b"\n"):
                self._hear(_HEALTH.validate_json(line))
        finally:
            process.stdin.close()  # It then lets go of the board, which would otherwise go on sending.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _RELEASE_S)
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    def _hear(self, health: Health) -> None:
        for line in news(self.name, self.health, health):
            log.warning('Bridge "%s": %s', self.name, line)
        self.health = health


class Bridges:
    """One edit runs at a time."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.folder = Folder(config.data_dir / "bridges", ".json")
        self._running: dict[str, _Running] = {}
        self._editing = asyncio.Lock()

    async def load(self) -> None:
        """Start the stored bridges. One whose port is no longer allowed says so."""
        for name in await asyncio.to_thread(self.folder.names):
            try:
                with validating():
                    settings = _Stored.model_validate_json(await self.folder.read(name)).settings
            except NervelaneError as error:
                self.folder.note_damage(name, error)
                continue
            try:
                self._check(settings)
                self._running[name] = _Running(name, settings)
            except RefusalError as error:
                self._running[name] = _Running(name, settings, str(error))

    def all(self) -> list[BridgeStatus]:
        """By name."""
        return [self._running[name].describe() for name in sorted(self._running)]

    def get(self, name: str) -> BridgeStatus:
        """Raises `NotFoundError`."""
        if name not in self._running:
            raise NotFoundError(f'There is no bridge "{name}".')
        return self._running[name].describe()

    async def put(self, name: str, settings: AnyBridge) -> bool:
        """Start a bridge, or start it again with these settings. Returns whether it is new."""
        self._check(settings)
        async with self._editing:
            others = [each for each in self._running.values() if each.name != name]
            if len(others) >= _MOST_BRIDGES:
                raise TooManyError(f"The limit is {_MOST_BRIDGES} bridges. Delete one.")
            if holder := next(
                (each for each in others if settings.port and each.settings.port == settings.port), None
            ):
                raise ConflictError(f'Bridge "{holder.name}" reads {settings.port} already.')
            await self.folder.write(name, _Stored(settings=settings).model_dump_json(indent=2).encode())
            if old := self._running.get(name):
                await old.close()
            self._running[name] = _Running(name, settings)
            return old is None

    async def delete(self, name: str) -> None:
        """End a bridge and its stream, or remove a damaged file."""
        async with self._editing:
            if name not in self.folder.damaged:
                self.get(name)
            await self.folder.delete(name)
            if old := self._running.pop(name, None):
                await old.close()

    async def close(self) -> None:
        """End every process."""
        await asyncio.gather(*(each.close() for each in self._running.values()))

    def _check(self, settings: AnyBridge) -> None:
        if settings.port is not None:
            self._config.check_port(settings.port)
        # Any other driver looks for its board by radio or on the network, whatever port it is given.
        if isinstance(settings, BrainFlowBridge) and settings.board != SYNTHETIC:
            if not _ON_A_PORT.fullmatch(settings.board):
                self._config.check_port(settings.board)
            elif settings.port is None:
                raise RefusalError(f'port: the board "{settings.board}" needs the serial port that it is on.')
