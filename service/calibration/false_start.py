"""Stores the signal behind a pipeline's latest command, when the wearer says that it wasn't one."""

import io
from collections.abc import AsyncIterator
from pathlib import Path

import numpy as np

from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.engine import protocol
from nervelane.service.common.errors import ConflictError
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.store.models import Models, StoredModel
from nervelane.service.store.recordings import Recordings


async def store_last_command(
    pipeline: LivePipeline, name: str, models: Models, recordings: Recordings, helpers: ServiceWorkers
) -> None:
    """As the recording `name`, an .npz file."""
    if (model := pipeline.model) is None or not model.description["rest_gate"]:
        raise ConflictError(
            f'Pipeline "{pipeline.name}" runs no model with a rest gate, which would learn it.'
        )
    async with models.folder.staged() as raw:
        recent = await pipeline.running().ask(protocol.SaveRecent(raw, of_last_command=True))
        if recent.model_id != model.id:
            raise ConflictError("The model was swapped just now. Try again.")
        content = await helpers.run(as_archive, raw, recent, model)

    async def pieces() -> AsyncIterator[bytes]:
        yield content

    await recordings.put(name, pieces())


def as_archive(raw: Path, recent: protocol.RecentSignal, model: StoredModel) -> bytes:
    """In a worker: the model's channels of the engine's file."""
    route, about, file = Route.revived(recent.route), model.description, io.BytesIO()
    signal = (
        np.fromfile(raw, recent.dtype).reshape(-1, route.source_channels)[:, route.columns] * route.scales
    )
    np.savez(file, x=signal, fs=about["rate"], channels=about["channels"], unit=about["unit"])
    return file.getvalue()
