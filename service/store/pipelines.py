"""The stored pipelines. docs/formats.md describes the files."""

import asyncio
import json
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.artifacts.overrules import Overrule
from nervelane.pipelines.common.settings import Settings, validating
from nervelane.pipelines.engine.protocol import SwitchState
from nervelane.service.store.folder import Folder, Name
from nervelane.service.store.settings import PipelineSettings

_SWITCH = TypeAdapter(SwitchState)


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
    calibrated: ModelRef | None = None
    """The model of the last calibration, if the present one has learned from use since."""
    overrules: tuple[Overrule, ...] = ()
    """On the components of the present model, and of that one."""


class Terms(Settings):
    """What a pipeline was armed for, each as a digest. Each is None until it is known."""

    commands: str | None = None
    """The classes and controls that the controller gets."""
    wiring: str | None = None
    """The corrections to the source, under which a model has had the signal."""


class PipelineStore:
    """A pipeline is armed while a file with its `Terms` stands beside its own.

    Disarming then needs no free space, and whatever is lost or damaged leaves the pipeline disarmed.
    """

    def __init__(self, data_dir: Path) -> None:
        self.folder = Folder(data_dir / "pipelines", ".json")
        self._armed = Folder(data_dir / "pipelines", ".armed")
        self._switches = Folder(data_dir / "pipelines", ".switch")

    async def load(self) -> list[tuple[str, StoredPipeline, Terms | None]]:
        """Each pipeline's name, file and arming. A damaged file is noted and passed over."""
        found = []
        for name in await asyncio.to_thread(self.folder.names):
            try:
                with validating():
                    stored = StoredPipeline.model_validate_json(await self.folder.read(name))
                found.append((name, stored, await self._terms(name)))
            except NervelaneError as error:
                self.folder.note_damage(name, error)
        return found

    async def save(self, name: str, stored: StoredPipeline) -> None:
        """Write every setting, so that a later change of a default doesn't change the pipeline."""
        await self.folder.write(name, json.dumps(stored.model_dump(mode="json"), indent=2).encode())

    async def set_armed(self, name: str, terms: Terms | None) -> None:
        """Keep the arming across restarts. None disarms."""
        if terms is None:
            await self._armed.delete_at_once(name)
        else:
            await self._armed.write(name, terms.model_dump_json().encode())

    async def switch(self, name: str) -> SwitchState:
        """How the wearer left the switch. A damaged file means asleep."""
        if not await asyncio.to_thread(self._switches.path(name).exists):
            return SwitchState()
        try:
            return _SWITCH.validate_json(await self._switches.read(name))
        except (NervelaneError, ValidationError):
            return SwitchState(asleep=True)

    async def set_switch(self, name: str, switch: SwitchState) -> None:
        """Keep the switch across restarts."""
        await self._switches.write(name, _SWITCH.dump_json(switch))

    async def forget_switch(self, name: str) -> None:
        """A later pipeline of this name starts awake."""
        await self._switches.delete(name)

    async def delete(self, name: str) -> None:
        """Remove the pipeline's files."""
        await self.folder.delete(name)
        await self._armed.delete(name)

    async def _terms(self, name: str) -> Terms | None:
        try:
            return Terms.model_validate_json(await self._armed.read(name) or b"{}")
        except (NervelaneError, ValidationError):
            return None
