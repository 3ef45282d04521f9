"""The stored models. Only a model that has passed every check gets in."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.models.file import from_bytes
from nervelane.pipelines.settings import did_you_mean, listed
from nervelane.service.errors import ConflictError, NotFoundError
from nervelane.service.store.folder import Folder


@dataclass(frozen=True)
class StoredModel:
    """What the service keeps in memory of a model. The arrays stay on disk."""

    name: str
    id: str
    classes: tuple[str, ...]
    rest: str | None
    description: dict[str, Any]

    @property
    def controls(self) -> dict[str, dict[str, Any]]:
        """The kind and the range of each."""
        return dict(self.description["controls"])

    @property
    def meaning(self) -> tuple[Any, ...]:
        """All that a controller relies on. OSC sends the controls by their order."""
        return set(self.classes), self.rest, list(self.controls.items()), self.description["recipe"]["epochs"]


def _inspect(name: str, content: bytes) -> StoredModel:
    model = from_bytes(content)
    return StoredModel(name, model.id, model.classes, model.rest, {"name": name, **model.describe()})


class Models:
    """A model can't be replaced or deleted while a pipeline holds it."""

    def __init__(self, data_dir: Path) -> None:
        self.folder = Folder(data_dir / "models", ".safetensors")
        self._models: dict[str, StoredModel] = {}
        self._holders: list[tuple[str, str]] = []
        self._changing = asyncio.Lock()

    async def load(self) -> None:
        """Read the folder. A damaged file is noted and passed over."""
        for name in await asyncio.to_thread(self.folder.names):
            try:
                self._models[name] = await asyncio.to_thread(_inspect, name, await self.folder.read(name))
            except NervelaneError as error:
                self.folder.note_damage(name, error)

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

    async def put(self, name: str, content: bytes) -> tuple[StoredModel, bool]:
        """Check and store a model file. Also returns whether the name is new."""
        model = await asyncio.to_thread(_inspect, name, content)
        async with self._changing:
            self.check_unused(name)
            await self.folder.write(name, content)
            created = name not in self._models
            self._models[name] = model
        return model, created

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
        if users := sorted({holder for held, holder in self._holders if held == name}):
            raise ConflictError(
                f'Model "{name}" is in use by the pipeline {listed(users)}. '
                "Store the new model under another name and swap to it, or delete the pipeline first."
            )
