"""Whether a pipeline may command, and what it was armed for."""

import asyncio
import hashlib
import logging
import secrets
from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from nervelane.service.common.background import in_background
from nervelane.service.common.errors import ConflictError, StorageError
from nervelane.service.store.models import StoredModel
from nervelane.service.store.pipelines import PipelineStore, Terms
from nervelane.service.store.settings import PipelineSettings

log = logging.getLogger(__name__)


class Arming:
    """An arming holds for the commands and the wiring that it first meets, through any edits and restarts.

    So no detour, such as by way of no model, leads an armed pipeline to others.
    """

    def __init__(self, name: str, store: PipelineStore, on_change: Callable[[bool], None]) -> None:
        self._name, self._store, self._on_change = name, store, on_change
        self._terms: Terms | None = None
        self._storing = asyncio.Lock()
        self.ticket = secrets.token_hex(4)
        """Changes at each disarm."""

    @property
    def is_armed(self) -> bool:
        """Whether commands are allowed."""
        return self._terms is not None

    def restore(self, terms: Terms | None) -> None:
        """Take an arming as it is, without storing it."""
        self._terms = terms
        self._on_change(self.is_armed)

    async def arm(self, ticket: str) -> None:
        """Allow commands, unless a disarm has come since `ticket` was read."""
        async with self._storing:
            if self.ticket == ticket and not self.is_armed:
                await self._store.set_armed(self._name, Terms())
            if self.ticket != ticket:
                raise ConflictError(
                    f'Pipeline "{self._name}" was disarmed while it was being armed. It stays disarmed.'
                )
            self.restore(self._terms or Terms())
        log.info("Armed", extra={"pipeline": self._name})

    def disarm(self, why: str = "Disarmed") -> None:
        """Stop commands at once, whatever else is under way. `save` makes that last."""
        self.ticket, was_armed = secrets.token_hex(4), self.is_armed
        if was_armed:
            self.restore(None)
            log.info(why, extra={"pipeline": self._name})

    async def save(self) -> None:
        """Store the arming as it is by then. Raises `StorageError`."""
        async with self._storing:
            try:
                await self._store.set_armed(self._name, self._terms)
            except StorageError as error:
                if self.is_armed:
                    raise
                raise StorageError(
                    f'Pipeline "{self._name}" is disarmed, but a restart would arm it. {error}'
                ) from None

    def save_later(self) -> None:
        """The same, where nobody waits. A failure goes to the log."""

        async def save() -> None:
            try:
                await self.save()
            except StorageError as error:
                log.error("%s", error, extra={"pipeline": self._name})

        in_background(save())

    def check(self, settings: PipelineSettings, model: StoredModel) -> None:
        """Raises `ConflictError` if the pipeline was armed for something else."""
        armed, wanted = self._terms or Terms(), _terms(settings, model)
        if armed.commands not in (None, wanted.commands):
            raise ConflictError(
                f'Model "{model.name}" has other classes or controls than the pipeline was armed with, or '
                "its modes give them other labels, and the controller may not expect them. "
                "Disarm the pipeline, swap, and arm it again."
            )
        if armed.wiring not in (None, wanted.wiring):
            raise ConflictError(
                "With other labels, channels or unit in source, the model would get another signal than the "
                "pipeline was armed with. Disarm it, change it, check the predictions, and arm it again."
            )

    def bind(self, settings: PipelineSettings, model: StoredModel, *, has_had_signal: bool) -> bool:
        """Hold the arming to what runs now. A source that has never fitted may still be corrected.

        Returns whether there is anything new to save.
        """
        if (before := self._terms) is None:
            return False
        now = _terms(settings, model)
        self._terms = now if has_had_signal or before.wiring else Terms(commands=now.commands)
        return self._terms != before


def _terms(settings: PipelineSettings, model: StoredModel) -> Terms:
    source, switch = settings.source, settings.policy.switch
    pairs = [pair for mode in switch.modes for pair in mode.labels.items()] if switch else []
    renamed = sorted({(gesture, label) for gesture, label in pairs if gesture != label})
    wiring = [source.labels, source.channels, source.unit]
    return Terms(commands=_digest([*model.meaning, *renamed]), wiring=_digest(wiring))


def _digest(values: Any) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()[:16]
