"""The trials of a calibration, which Nervelane's own XDF files hold in a stream of JSON texts."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from nervelane.pipelines.recordings.contents import Event
from nervelane.pipelines.recordings.formats.xdf_chunks import Stream
from nervelane.pipelines.recordings.formats.xdf_timeline import Timeline, samples_at
from nervelane.pipelines.recordings.labels import label_text

TRIALS = "nervelane.trials"


class _Entry(BaseModel):
    trial: int
    label: str | None
    """None takes back the trial of that number."""
    repetition: int = Field(0, ge=0, lt=2**31)
    start: FiniteFloat = 0.0
    stop: FiniteFloat = 0.0


def read_trials(stream: Stream, timelines: Sequence[Timeline]) -> list[Event]:
    """Those that were not taken back."""
    texts = (text for _, values in stream.chunks() for text in values[:, 0].tolist())
    latest = {entry.trial: entry for entry in map(_Entry.model_validate_json, texts)}
    kept = sorted((entry for entry in latest.values() if entry.label), key=lambda entry: entry.start)
    starts, stops = (
        samples_at(timelines, np.array([getattr(entry, edge) for entry in kept])).tolist()
        for edge in ("start", "stop")
    )
    return [
        Event(start, stop, label_text(entry.label), entry.repetition)
        for entry, start, stop in zip(kept, starts, stops, strict=True)
        if stop > start
    ]
