"""How the wearer's switch stands. The engine works it, and this keeps it through restarts."""

import asyncio
import logging
from collections.abc import Callable

from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.engine.protocol import SwitchState
from nervelane.service.common.background import in_background
from nervelane.service.common.errors import StorageError
from nervelane.service.store.pipelines import PipelineStore

log = logging.getLogger(__name__)


class KeptSwitch:
    """One pipeline's."""

    def __init__(self, name: str, store: PipelineStore, on_change: Callable[[SwitchState], None]) -> None:
        self._name, self._store, self._on_change = name, store, on_change
        self._storing = asyncio.Lock()
        self.state = SwitchState()

    def restore(self, state: SwitchState) -> None:
        """Take a state without storing it."""
        self.state = state
        self._on_change(state)

    def follow_policy(self, policy: Policy) -> None:
        """As in the engine, a mode that the policy lacks gives way to its first."""
        modes = [mode.name for mode in policy.switch.modes] if policy.switch else []
        if self.state.mode not in modes:
            self.restore(SwitchState(self.state.asleep, next(iter(modes), None)))

    def set(self, state: SwitchState) -> "asyncio.Task[StorageError | None]":
        """Take a state at once. The task stores it, and gives any failure, which also goes to the log."""
        if state != self.state:
            words = ("Asleep" if state.asleep else "Awake") + (
                f", in mode {state.mode}" if state.mode else ""
            )
            log.info("%s", words, extra={"pipeline": self._name})
        self.restore(state)
        return in_background(self._save())

    async def settled(self) -> None:
        """Returns when nothing more waits to be stored."""
        await asyncio.sleep(0)
        async with self._storing:
            pass

    async def _save(self) -> StorageError | None:
        async with self._storing:
            try:
                await self._store.set_switch(self._name, self.state)
            except StorageError as error:
                log.error("A restart would undo the switch. %s", error, extra={"pipeline": self._name})
                return error
        return None
