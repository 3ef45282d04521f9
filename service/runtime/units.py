"""The motor units that a pipeline finds: its model's, or those that refits have followed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.engine import protocol
from nervelane.pipelines.models.file import load_model
from nervelane.pipelines.units.tracking import Tracks, UnitState, track
from nervelane.pipelines.workers.guarded import guarded
from nervelane.service.common.replies import Reply
from nervelane.service.store.models import StoredModel


class Unit(Reply):
    """One motor unit."""

    name: str
    grid: int
    state: UnitState
    """At the last refit. A silent one wasn't recruited. A lost one isn't sent until it is found again."""
    silhouette: float


class Units(Reply):
    """A pipeline's motor units."""

    model_id: str
    origin: Literal["training", "refit"]
    units: list[Unit]
    grids: list[int]
    """How many channels each has."""
    rate: float
    channels: list[str]
    places: list[tuple[int, int]]
    """Each channel's row and column in its grid, as inferred from the signal."""


@dataclass(frozen=True)
class Followed:
    """What a refit has made of a model's units."""

    model_id: str
    tracks: Tracks
    packed: str
    is_changed: bool


def units_fit(model: StoredModel | None) -> dict[str, Any] | None:
    """The description of the model's stage `motor_units`, if it has one."""
    fits = model.description["fits"] if model else ()
    return next((fit for fit in fits if fit["stage"] == "motor_units"), None)


def units_of(model: StoredModel | None, followed: Followed | None) -> Units | None:
    """None for a model that has none."""
    if model is None or (fit := units_fit(model)) is None:
        return None
    units = [
        Unit(
            name=unit["name"],
            grid=unit["grid"],
            state=followed.tracks.states[number] if followed else "followed",
            silhouette=round(followed.tracks.silhouettes[number], 3) if followed else unit["silhouette"],
        )
        for number, unit in enumerate(fit["units"])
    ]
    return Units(
        model_id=model.id,
        origin="refit" if followed else "training",
        units=units,
        grids=fit["grids"],
        rate=model.description["rate"],
        channels=model.description["channels"],
        places=fit["places"],
    )


def follow(
    model: Path, before: Tracks | None, signal: Path, recent: protocol.RecentSignal, backend: str
) -> Followed:
    """A worker's part of a refit."""
    route = Route.revived(recent.route)
    raw = np.fromfile(signal, recent.dtype).reshape(-1, route.source_channels)
    with guarded(backend):
        loaded = load_model(model)
        before = before or Tracks.of(loaded)
        after = track(loaded, before, raw, route, get_backend(backend), recent.seconds / 2)
    return Followed(loaded.id, after, after.packed(), after.packed() != before.packed())
