"""The stored pipelines. docs/formats.md describes the files."""

import asyncio
import json
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.artifacts.overrules import Overrule
from nervelane.pipelines.settings import Settings, explain
from nervelane.service.store.folder import Folder
from nervelane.service.store.settings import Name, PipelineSettings


class ModelRef(Settings):
    """A model as it was at one time."""

    name: Name
    model_id: str


class StoredPipeline(Settings):
    """A pipeline's file."""

    format_version: Literal[1] = 1
    settings: PipelineSettings
    previous: ModelRef | None = None
    """The model that a rollback returns to."""
    overrules: tuple[Overrule, ...] = ()
    """On the components of the present model, and of that one."""


class PipelineStore:
    """A pipeline is armed while an empty file stands beside its own.

    Disarming then needs no free space, and whatever is lost or damaged leaves the pipeline disarmed.
    """

    def __init__(self, data_dir: Path) -> None:
        self.folder = Folder(data_dir / "pipelines", ".json")
        self._armed = Folder(data_dir / "pipelines", ".armed")

    async def load(self) -> list[tuple[str, StoredPipeline, bool]]:
        """Each pipeline's name, file and arming. A damaged file is noted and passed over."""
        armed = await asyncio.to_thread(self._armed.names)
        found = []
        for name in await asyncio.to_thread(self.folder.names):
            try:
                found.append(
                    (name, StoredPipeline.model_validate_json(await self.folder.read(name)), name in armed)
                )
            except ValidationError as error:
                self.folder.note_damage(name, explain(error.errors()))
            except NervelaneError as error:
                self.folder.note_damage(name, error)
        return found

    async def save(self, name: str, stored: StoredPipeline) -> None:
        """Write every setting, so that a later change of a default doesn't change the pipeline."""
        await self.folder.write(name, json.dumps(stored.model_dump(mode="json"), indent=2).encode())

    async def set_armed(self, name: str, armed: bool) -> None:
        """Keep the arming across restarts."""
        await (self._armed.write(name, b"") if armed else self._armed.delete(name))

    async def delete(self, name: str) -> None:
        """Remove the pipeline's files."""
        await self.folder.delete(name)
        await self._armed.delete(name)
