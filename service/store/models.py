"""The stored models. Only a model that has passed every check gets in.

Checking a file of any size is a worker's job, and the service passes on only its path.
"""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.controls import Kind
from nervelane.pipelines.common.settings import did_you_mean, listed
from nervelane.pipelines.decoding.networks import vetted
from nervelane.pipelines.models.file import from_bytes, load_model, to_bytes
from nervelane.service.common.errors import ConflictError, NotFoundError
from nervelane.service.common.replies import Reply
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.store.folder import Folder


class ControlRange(Reply):
    """One of a model's continuous outputs."""

    kind: Kind
    range: tuple[float, float]


class ModelDelay(Reply):
    """How old, on average, the signal behind a prediction is, by cause."""

    window: float
    hop: float
    filters: float
    total: float


class StageFit(Reply):
    """What a stage tells of its fit. Each stage adds fields of its own."""

    model_config = ConfigDict(extra="allow")
    key: str
    stage: str


class ModelDescription(Reply):
    """What a model gives, and the input that it expects."""

    name: str
    model_id: str
    classes: list[str]
    rest: str | None
    controls: dict[str, ControlRange]
    channels: list[str]
    unused_channels: list[str]
    """Those that were faulty in training."""
    rate: float
    unit: str
    window_ms: float
    hop_ms: float
    delay_budget_ms: ModelDelay
    features: int
    rest_gate: bool
    """Whether it refuses movements that it wasn't taught."""
    updates_from_use: int
    """How often it has learned from a pipeline's running signal since its calibration."""
    recipe: dict[str, Any]
    """With every setting. /v1/recipes has its schema."""
    fits: list[StageFit]
    warnings: list[str]


@dataclass(frozen=True)
class StoredModel:
    """What the service keeps in memory of a model. The arrays stay on disk."""

    name: str
    id: str
    classes: tuple[str, ...]
    rest: str | None
    description: dict[str, Any]
    """A `ModelDescription`, as JSON values."""

    @classmethod
    def of(cls, name: str, about: dict[str, Any]) -> "StoredModel":
        """From what `Model.describe` gives."""
        return cls(name, about["model_id"], tuple(about["classes"]), about["rest"], {"name": name, **about})

    @property
    def controls(self) -> dict[str, dict[str, Any]]:
        """The kind and the range of each."""
        return dict(self.description["controls"])

    @property
    def meaning(self) -> list[Any]:
        """All that a controller relies on, as JSON values. OSC sends the controls by their order."""
        return [
            sorted(self.classes),
            self.rest,
            [*self.controls.items()],
            self.description["recipe"]["epochs"],
            *["brief"] * self.description["recipe"]["brief"],
        ]


def inspect(path: Path) -> dict[str, Any]:
    """In a worker: the description of a model file."""
    return vetted(from_bytes(path.read_bytes())).describe()


def strip_signal(path: Path, copy: Path) -> None:
    """In a worker: write a model to `copy`, without its wearer's signal."""
    with atomic.create(copy) as file:
        file.write(to_bytes(load_model(path).shareable()))


class Models:
    """A model can't be replaced or deleted while a pipeline holds it."""

    def __init__(self, data_dir: Path, helpers: ServiceWorkers) -> None:
        self.folder, self._helpers = Folder(data_dir / "models", ".safetensors"), helpers
        self._models: dict[str, StoredModel] = {}
        self._holders: list[tuple[str, str]] = []
        self._changing = asyncio.Lock()

    async def load(self) -> None:
        """Read the folder, before any pipeline runs. A damaged file is noted and passed over."""
        for name in await asyncio.to_thread(self.folder.names):
            try:
                model = await asyncio.to_thread(from_bytes, await self.folder.read(name))
                self._models[name] = StoredModel.of(name, model.describe())
            except NervelaneError as error:
                self.folder.note_damage(name, error)

    def find(self, name: str) -> StoredModel | None:
        """The model of that name, if there is one."""
        return self._models.get(name)

    def all(self) -> list[StoredModel]:
        """In order of their names."""
        return [self._models[name] for name in sorted(self._models)]

    def get(self, name: str) -> StoredModel:
        """Raises `NotFoundError`."""
        if name in self.folder.damaged:
            raise NotFoundError(f'The file of model "{name}" did not load. {self.folder.damaged[name]}')
        if name not in self._models:
            raise NotFoundError(
                f'There is no model "{name}"{did_you_mean(name, self._models)}. '
                f"Upload it to /v1/models/{name}."
            )
        return self._models[name]

    async def put(self, name: str, pieces: AsyncIterator[bytes]) -> tuple[StoredModel, bool]:
        """Check and store a model file. Also returns whether the name is new."""
        async with self.folder.staged(pieces) as staged:
            about = await self._helpers.run(inspect, staged)
            async with self._changing:
                self.check_unused(name)
                created = name not in self._models
                return await self._commit(name, staged, about), created

    async def add(
        self, name: str, staged: Path, about: dict[str, Any], replaces: StoredModel | None
    ) -> StoredModel:
        """Store a job's model. If `name` has come to hold another than `replaces`, it gets a free name."""
        async with self._changing:
            # Some disks ignore case, and a job's result must not be lost to that.
            taken = {each.lower() for each in (*self._models, *self.folder.damaged)}
            is_twin = name.lower() in taken and name not in (*self._models, *self.folder.damaged)
            if self.find(name) not in (None, replaces) or self._users(name) or is_twin:
                numbered = (f"{name[:58]}-{number}" for number in itertools.count(2))
                name = next(each for each in numbered if each.lower() not in taken)
            return await self._commit(name, staged, about)

    @contextlib.asynccontextmanager
    async def shareable(self, name: str) -> AsyncIterator[Path]:
        """A copy of the model's file without its wearer's signal, for as long as the context lasts."""
        async with self.folder.staged() as copy:
            await self._helpers.run(strip_signal, self.path(name), copy)
            yield copy

    def path(self, name: str) -> Path:
        """Of the model's file. Raises `NotFoundError`."""
        return self.folder.path(self.get(name).name)

    async def delete(self, name: str) -> None:
        """Remove a model, or a damaged file."""
        async with self._changing:
            if name not in self.folder.damaged:
                self.get(name)
            self.check_unused(name)
            await self.folder.delete(name)
            self._models.pop(name, None)

    async def hold(self, name: str, holder: str) -> StoredModel:
        """Keep a model as it is until `release`."""
        async with self._changing:
            model = self.get(name)
            self._holders.append((name, holder))
        return model

    def release(self, model: StoredModel | None, holder: str) -> None:
        """Undo one `hold`."""
        if model is not None:
            self._holders.remove((model.name, holder))

    def check_unused(self, name: str) -> None:
        """Raises `ConflictError`."""
        if users := self._users(name):
            raise ConflictError(
                f'Model "{name}" is in use by the pipeline {listed(users)}. '
                "Store the new model under another name and swap to it, or delete the pipeline first."
            )

    def _users(self, name: str) -> list[str]:
        return sorted({holder for held, holder in self._holders if held == name})

    async def _commit(self, name: str, staged: Path, about: dict[str, Any]) -> StoredModel:
        await self.folder.commit(name, staged)
        self._models[name] = StoredModel.of(name, about)
        return self._models[name]
