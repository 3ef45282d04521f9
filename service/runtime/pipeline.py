"""One pipeline in the service: its watchdog, who hears it, and its arming."""

import asyncio
import contextlib
import logging
import statistics
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.artifacts.overrules import Overrule
from nervelane.pipelines.controls import safe_value
from nervelane.pipelines.decoding.delay import pipeline_budget
from nervelane.pipelines.live.settings import FADE_MS, VIEWS
from nervelane.pipelines.lsl import library
from nervelane.service.background import in_background
from nervelane.service.errors import ConflictError, NotFoundError, StorageError, UnavailableError
from nervelane.service.metrics import PipelineMetrics
from nervelane.service.outputs.base import Output
from nervelane.service.processes.supervisor import Supervisor
from nervelane.service.runtime.cleaning import ComponentSet
from nervelane.service.runtime.refits import Refits, Workshop
from nervelane.service.runtime.subscribers import Mailbox, text_frame
from nervelane.service.runtime.take import Take
from nervelane.service.runtime.watchdog import Watchdog
from nervelane.service.store.models import StoredModel
from nervelane.service.store.pipelines import PipelineStore, StoredPipeline

if TYPE_CHECKING:
    from nervelane.service.calibration.session import Calibration

log = logging.getLogger(__name__)

_STATUS_S = 0.5


class LivePipeline:
    """It outlives engines and edits, so its subscribers stay connected through both."""

    def __init__(
        self,
        name: str,
        stored: StoredPipeline,
        store: PipelineStore,
        metrics: PipelineMetrics,
        workshop: Workshop,
        editing: asyncio.Lock,
    ) -> None:
        self.name, self._store, self.metrics = name, store, metrics
        self.stored = stored
        self.model: StoredModel | None = None
        self.components: ComponentSet | None = None
        self.refits = Refits(self, workshop, editing)
        self.engine: Supervisor | None = None
        self.key: int | None = None
        """Names the pipeline's runner in `engine`. None while it has none."""
        self.problem: str | None = "The engine is starting."
        self.outputs: list[Output] = []
        self.listeners: set[Mailbox] = set()
        self.viewers: dict[str, set[Mailbox]] = {view: set() for view in VIEWS}
        """Subscribers to the decisions, and to each view of the signal."""
        self.watchdog = Watchdog(library.now, asyncio.get_running_loop().call_later, self._send, self.fault)
        self.watchdog.safe_label = stored.settings.safe_label
        self.is_closed = False
        self.take: Take | None = None
        """The recording that is under way."""
        self.calibration: Calibration | None = None
        """The latest, even if it is over."""
        self._disarms = 0
        self._storing = asyncio.Lock()
        self._engine_status: dict[str, Any] = {}
        self._latencies_ms: deque[float] = deque(maxlen=64)

    @property
    def mailboxes(self) -> set[Mailbox]:
        """Of all subscribers."""
        return self.listeners.union(*self.viewers.values())

    def adopt(
        self, stored: StoredPipeline, model: StoredModel | None, components: ComponentSet | None
    ) -> None:
        """Take the settings, the model and the components that the engine now has."""
        self.stored, self.model, self.components = stored, model, components
        self.refits.follow_settings()
        self.watchdog.safe_label = stored.settings.safe_label
        self.watchdog.model_id = model.id if model else None
        controls = model.controls if model else {}
        self.watchdog.safe_controls = {name: safe_value(about["kind"]) for name, about in controls.items()}
        names = list(self.watchdog.model_names.items())[-2:]
        self.watchdog.model_names = dict(names) | ({model.id: model.name} if model else {})
        self.tell_engine()

    def command(self, do: str, stored: StoredPipeline | None = None) -> dict[str, Any]:
        """A command for the engine, with all that it may need to know."""
        settings = (stored or self.stored).settings
        return {
            "do": do,
            "key": self.key,
            "model": settings.model,
            "settings": settings.for_engine(),
            "armed": self.watchdog.armed,
            "shown": [view for view, group in self.viewers.items() if group],
        }

    def tell_engine(self) -> None:
        """Pass on a change of the policy, the arming or the viewers."""
        if self.engine is not None and self.key is not None:
            self.engine.tell(self.command("update"))

    async def ask_engine(self, command: dict[str, Any]) -> Any:
        """Send the runner a command, and return its result."""
        if self.engine is None or self.key is None:
            raise UnavailableError(self.problem or "The pipeline is not running.")
        return await self.engine.request({**command, "key": self.key})

    def its_components(self) -> ComponentSet:
        """Raises a `RefusalError` that says why there are none."""
        if self.model is None and self.stored.settings.model is not None:
            raise UnavailableError(self.problem or "The pipeline is not running.")
        if self.components is None:
            raise NotFoundError(
                f'Pipeline "{self.name}" has no components. They need a model with an ica stage.'
            )
        return self.components

    async def clean(self, components: ComponentSet, connection: int | None = None) -> None:
        """Have the engine fade to these components, if `connection` is still the stream's."""
        cleaning = components.order(self.stored.overrules, FADE_MS)
        await self.ask_engine({"do": "clean", "cleaning": cleaning, "connection": connection})
        self.components = components

    async def overrule(self, components: ComponentSet, overrules: tuple[Overrule, ...]) -> None:
        """Store the overrules, and put them and these components in force."""
        stored = self.stored.model_copy(update={"overrules": overrules})
        await self._store.save(self.name, stored)
        self.stored, self.components = stored, components
        with contextlib.suppress(UnavailableError):  # The next runner starts with them.
            await self.clean(components)

    def detach(self, problem: str) -> None:
        """End the runner, if its engine still lives, and go safe."""
        if self.engine is not None and self.key is not None:
            self.engine.tell({"do": "stop", "key": self.key})
        self.key, self._engine_status = None, {}
        self.problem = problem
        self.watchdog.lose_signal()

    @contextlib.contextmanager
    def subscribed(self, group: set[Mailbox], mailbox: Mailbox) -> Iterator[None]:
        """Keep a mailbox among the listeners or the viewers. The engine thins the signal only for viewers."""
        group.add(mailbox)
        if self.is_closed:
            mailbox.close()
        try:
            if group is not self.listeners:
                self.tell_engine()
            yield
        finally:
            group.remove(mailbox)
            if group is not self.listeners:
                self.tell_engine()

    def replace_outputs(self, outputs: list[Output]) -> list[Output]:
        """Returns the outputs that are no longer wanted. Each has had a last safe message."""
        retired = [output for output in self.outputs if output not in outputs]
        self.outputs = outputs
        for output in retired:
            farewell = self.watchdog.farewell()
            output.send(farewell, to_json(farewell))
        return retired

    def handle(self, event: dict[str, Any]) -> None:
        """Take an event from the runner."""
        match event["event"]:
            case "report":
                if self.take is not None:
                    self.take.expect(event["hops"])
                self.watchdog.report(event)
                if event["hops"]:
                    now = library.now()
                    self.metrics.observe(event, now)
                    self._latencies_ms.append(1000 * (now - event["hops"][-1][1]))
            case "opened":
                self.watchdog.new_run()
            case "closed":
                self.watchdog.lose_signal()
            case "problem":
                self.problem = event["problem"]
                level = logging.WARNING if self.problem else logging.INFO
                log.log(level, "%s", self.problem or "The stream is open", extra={"pipeline": self.name})
            case "recording_failed":
                if self.take is not None:
                    self.take.end(event["problem"])
            case "frame":
                frame = text_frame(event["text"].encode())
                for viewer in self.viewers[event["view"]]:
                    viewer.put(frame)

    async def arm(self, lock: asyncio.Lock) -> None:
        """Allow commands, once the edit that holds `lock` is over."""
        disarms = self._disarms
        async with lock, self._storing:
            if self.is_closed:
                raise ConflictError(f'Pipeline "{self.name}" has been deleted.')
            if self._disarms == disarms:
                await self._store.set_armed(self.name, True)
            if self._disarms != disarms:
                raise ConflictError(
                    f'Pipeline "{self.name}" was disarmed while it was being armed. It stays disarmed.'
                )
            self.watchdog.armed = True
            self.tell_engine()
        log.info("Armed", extra={"pipeline": self.name})

    async def disarm(self) -> None:
        """Stop commands at once, whatever else is under way, and then make it last."""
        self._go_safe("Disarmed")
        await self._store_disarmed()

    def fault(self) -> None:
        """The signal or the engine has failed."""
        self.metrics.faults.inc()
        self.disarm_if_manual()

    def disarm_if_manual(self) -> None:
        """After a fault, a pipeline with `rearm: manual` waits for a person."""
        if self.stored.settings.rearm == "manual" and self.watchdog.armed:
            self._go_safe("Disarmed by a fault")
            in_background(self._store_disarmed(log_failure=True))

    async def status(self) -> dict[str, Any]:
        """The body of the pipeline's GET. With a frozen engine, its part is the last that it gave."""
        if self.engine is not None and (key := self.key) is not None:
            with contextlib.suppress(NervelaneError):
                status = await self.engine.request({"do": "status", "key": key}, timeout_s=_STATUS_S)
                self._engine_status = status if key == self.key else {}
        engine_status, model, previous = self._engine_status, self.model, self.stored.previous
        return {
            "name": self.name,
            **self.stored.settings.model_dump(mode="json"),
            "model_id": model.id if model else None,
            "previous_model": previous.name if previous else None,
            "classes": list(model.classes) if model else [],
            "rest": model.rest if model else None,
            "controls": model.controls if model else {},
            "delay_budget_ms": model
            and pipeline_budget(model.description, self.stored.settings.policy, self._transport_ms),
            "backend": self.engine.backend if self.engine else None,
            "armed": self.watchdog.armed,
            "state": self.watchdog.latest["state"],
            "has_signal": self.watchdog.has_signal,
            "problem": self.problem,
            "warnings": [
                *engine_status.get("warnings", ()),
                *(out.problem for out in self.outputs if out.problem),
                *(self.stored.settings.warnings(model) if model else ()),
                *([f"The last refit was not used. {self.refits.problem}"] if self.refits.problem else ()),
            ],
            "stream": engine_status.get("stream"),
            "faults": engine_status.get("faults", []),
            "drift": engine_status.get("drift", {"score": None, "due": False}),
            "cleaning": self._cleaning_status(),
            "counts": engine_status.get("counts", {}),
            "subscribers": len(self.listeners),
            "recording": self.take.name if self.take else None,
            "calibration": self.calibration.state if self.calibration else None,
        }

    def close(self) -> None:
        """Send a last safe message, and let go of the subscribers."""
        self.is_closed = True
        self.watchdog.stop()
        self.refits.close()
        self.detach("The pipeline has stopped.")
        if self.take is not None:
            self.take.end()
        for mailbox in self.mailboxes:
            mailbox.close()

    @property
    def _transport_ms(self) -> float | None:
        return round(statistics.median(self._latencies_ms), 1) if self._latencies_ms else None

    def _cleaning_status(self) -> dict[str, Any]:
        fits, found = self.model.description["fits"] if self.model else [], self.components
        chosen = found and found.chosen(self.stored.overrules).describe(found.channels, found.current.removed)
        return {
            "delay_ms": sum(fit["delay_ms"] for fit in fits if fit["stage"] == "asr"),
            "removed": chosen["removed"] if chosen else [],
            "estimated": self._engine_status.get("estimated", []),
            "refit": self.refits.describe(),
        }

    def _go_safe(self, why: str) -> None:
        self._disarms += 1
        self.watchdog.armed = False
        self.tell_engine()
        log.info(why, extra={"pipeline": self.name})

    async def _store_disarmed(self, *, log_failure: bool = False) -> None:
        try:
            async with self._storing:
                await self._store.set_armed(self.name, self.watchdog.armed)
        except StorageError as error:
            problem = f'Pipeline "{self.name}" is disarmed, but a restart would arm it. {error}'
            if not log_failure:
                raise StorageError(problem) from None
            log.error("%s", problem)

    def _send(self, message: dict[str, Any], overtake: bool) -> None:
        encoded = to_json(message)
        frame = text_frame(encoded)
        for listener in self.listeners:
            listener.put(frame, overtake=overtake)
        for output in self.outputs:
            output.send(message, encoded)
        if self.take is not None:
            self.take.note(message)
