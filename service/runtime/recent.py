"""Stores signal that an engine has kept as a recording, for a job to learn from."""

from pathlib import Path

import numpy as np

from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common import atomic
from nervelane.pipelines.engine import protocol
from nervelane.service.common.errors import ConflictError
from nervelane.service.processes.workers import ServiceWorkers
from nervelane.service.runtime.pipeline import LivePipeline
from nervelane.service.store.models import StoredModel
from nervelane.service.store.recordings import Recordings


async def store_recent(
    pipeline: LivePipeline, of: protocol.Kept, name: str, recordings: Recordings, helpers: ServiceWorkers
) -> None:
    """As the recording `name`, an .npz file with the model's channels."""
    model, folder = pipeline.model, recordings.folder
    async with folder.staged() as raw, folder.staged() as archive:
        recent = await pipeline.running().ask(protocol.SaveRecent(raw, of))
        if model is None or recent.model_id != model.id:
            raise ConflictError("The model was swapped just now. Try again.")
        await helpers.run(write_archive, raw, recent, model, archive)
        await folder.commit(name, archive)


def write_archive(raw: Path, recent: protocol.RecentSignal, model: StoredModel, archive: Path) -> None:
    """In a worker."""
    route, about = Route.revived(recent.route), model.description
    rows = np.fromfile(raw, recent.dtype).reshape(-1, route.source_channels)
    with atomic.create(archive) as file:
        signal = rows[:, route.columns] * route.scales
        np.savez(file, x=signal, fs=about["rate"], channels=about["channels"], unit=about["unit"])
