"""The components that a pipeline removes: its model's or a refit's, under the user's overrules."""

import dataclasses
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import safetensors

from nervelane.pipelines.artifacts import overrules as overruling
from nervelane.pipelines.artifacts.components import Components
from nervelane.pipelines.artifacts.overrules import Overrule
from nervelane.pipelines.artifacts.scores import KINDS, Kind
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.engine.settings import FADE_MS
from nervelane.service.common.errors import ConflictError, NotFoundError, RefusalError, StorageError
from nervelane.service.common.replies import Reply
from nervelane.service.processes.remote_runner import RemoteRunner
from nervelane.service.runtime.refits import RefitStatus
from nervelane.service.store.models import StoredModel

_MOST_OVERRULES = 256


class ComponentVerdict(Reply):
    """What a component is most like, from 0 to 1."""

    component: int
    reason: Kind | Literal["user"] | None
    score: float


class Component(ComponentVerdict):
    """One source in the signal."""

    removed: bool
    overruled: bool
    scores: dict[Kind, float]
    share: float
    """Of the signal's variance."""
    map: list[float]
    """Its weight on each channel."""


class ComponentList(Reply):
    """A pipeline's ICA."""

    model_id: str
    revision: str
    """Changes whenever a number may mean another component."""
    origin: Literal["training", "refit"]
    converged: bool
    checked: list[Kind]
    """The kinds of artifact that were looked for."""
    channels: tuple[str, ...]
    places: list[tuple[float, float] | None]
    """Of each channel on the scalp, where its name tells."""
    components: list[Component]
    dormant_overrules: int
    """Those that match no component now."""
    refit: RefitStatus


@dataclass(frozen=True)
class ComponentSet:
    """It is replaced whole, and only once the engine has the new one."""

    model_id: str
    channels: tuple[str, ...]
    rate_hz: float
    trained: Components
    current: Components

    @classmethod
    def of(cls, model: StoredModel, path: Path) -> Self | None:
        """None for a model with no `ica` among its own signal stages. This reads the disk."""
        about = model.description
        keys = (fit["key"] for fit in about["fits"] if fit["stage"] == "ica")
        if (key := next((key for key in keys if key.startswith("signal.")), None)) is None:
            return None
        try:
            with safetensors.safe_open(path, "numpy") as file:
                arrays = {name: file.get_tensor(f"{key}.{name}") for name in Components.shapes(0)}
                trained = Components(**arrays)
        except (OSError, safetensors.SafetensorError) as error:
            raise StorageError(f"Can't read {path}: {error}.") from None
        return cls(model.id, tuple(about["channels"]), about["rate"], trained, trained)

    def as_trained(self) -> Self:
        """Without what refits have changed."""
        return dataclasses.replace(self, current=self.trained)

    @property
    def revision(self) -> str:
        """Changes whenever a number may mean another component."""
        return hashlib.sha256(self.current.mixing.tobytes()).hexdigest()[:8]

    def chosen(self, overrules: Sequence[Overrule]) -> Components:
        """With what is in fact removed."""
        return overruling.chosen(self.current, overrules, self.model_id)

    def removal(self, overrules: Sequence[Overrule], fade_ms: float) -> protocol.Removal:
        """For the engine."""
        maps, rows = self.chosen(overrules).taken
        fade = round(fade_ms * self.rate_hz / 1000)
        return protocol.Removal(self.model_id, maps.tolist(), rows.tolist(), fade)

    async def fade_in(
        self, runner: RemoteRunner, overrules: Sequence[Overrule], connection: int | None = None
    ) -> None:
        """Have the runner fade to these components, if `connection` is still its stream's."""
        await runner.ask(protocol.Clean(self.removal(overrules, FADE_MS), connection))

    def overruled(
        self, overrules: Sequence[Overrule], index: int, removed: bool | None, revision: str | None
    ) -> tuple[Overrule, ...]:
        """The overrules with one for this component, or with none for it if `removed` is None."""
        if revision not in (None, self.revision):
            raise ConflictError("The components have changed since they were listed. List them again.")
        if index >= len(self.current):
            raise NotFoundError(
                f"There is no component {index}. There are {len(self.current)}, counted from 0."
            )
        replaced = overruling.bind(overrules, self.model_id, self.current).get(index)
        kept = [each for each in overrules if each is not replaced]
        if removed is not None:
            scalp_map = tuple(self.current.mixing[:, index].tolist())
            kept.append(Overrule(model_id=self.model_id, removed=removed, map=scalp_map))
        count = self.chosen(kept).removed.sum()
        if count > max(len(self.current) // 2, int(self.chosen(overrules).removed.sum())):
            raise RefusalError(
                f"That would remove {count} of {len(self.current)} components, and leave too little "
                "signal. Keep another one first."
            )
        return tuple(kept[-_MOST_OVERRULES:])

    def describe(self, overrules: Sequence[Overrule], refit: RefitStatus) -> ComponentList:
        """The body of the components' GET."""
        current, bound = self.current, overruling.bind(overrules, self.model_id, self.current)
        chosen, sizes = self.chosen(overrules), np.sum(current.mixing**2, axis=0)
        return ComponentList(
            model_id=self.model_id,
            revision=self.revision,
            origin="training" if current is self.trained else "refit",
            converged=bool(current.converged[0]),
            checked=current.checked,
            channels=self.channels,
            places=[
                place if is_known else None
                for place, is_known in zip(current.places.round(3).tolist(), current.placed, strict=True)
            ],
            components=[
                Component(
                    **chosen.verdict(index, current.removed),
                    removed=bool(chosen.removed[index]),
                    overruled=index in bound,
                    scores=dict(zip(KINDS, current.scores[index].round(3).tolist(), strict=True)),
                    share=round(float(sizes[index] / sizes.sum()), 5),
                    map=current.mixing[:, index].round(3).tolist(),
                )
                for index in range(len(current))
            ],
            dormant_overrules=sum(each.model_id == self.model_id for each in overrules) - len(bound),
            refit=refit,
        )
