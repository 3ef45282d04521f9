"""The signal for a model that learns from no labels."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.model import Blueprint
from nervelane.pipelines.models.quality import span_of
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.sizing import lay_out
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.signal import TrainingSignal, Unread, admitted
from nervelane.pipelines.training import soundness


def sound_signal(
    blueprint: Blueprint,
    recordings: Sequence[Recording],
    seed: int,
    backend: Backend,
    least_s: float,
    wanted: str,
) -> tuple[TrainingSignal, NDArray[np.bool_]]:
    """The stretches without a fault, with the channels that are often faulty silenced; and which aren't.

    `wanted` says what to record, if there is under `least_s` of signal.
    """
    if seed < 0:
        raise TrainingError(f"The seed must be 0 or more, but is {seed}.")
    layout = lay_out(blueprint.recipe, blueprint.input.channels, blueprint.input.rate_hz)
    # Judging the signal at each of a live model's short hops would take longer than learning from it.
    layout = dataclasses.replace(layout, hop=span_of(layout) // 2)
    unread = [
        Unread(
            recording.blocks(start, stop - (stop - start) % layout.hop),
            (stop - start) // layout.hop * layout.hop,
            match(blueprint.input, recording.info, f"A model of {recordings[0].name}"),
        )
        for recording in recordings
        for start, stop in recording.segments
        if stop - start >= layout.rate_hz
    ]
    segments = admitted(unread, recipes.blocks_offset(blueprint.recipe))
    names = listed(recording.name for recording in recordings)
    if sum(map(len, segments)) < least_s * layout.rate_hz:
        raise TrainingError(f"{names} is under {least_s:g} s long. Record {wanted}.")
    nothing = [np.empty(0, np.int64)] * len(segments)
    found = soundness.inspect(whole := TrainingSignal(backend, layout, seed, segments, nothing, nothing))
    whole.silence(~found.used)
    pieces = []
    for segment, sound in zip(
        segments,
        np.split(found.hops, np.cumsum([len(each) // layout.hop for each in segments])),
        strict=False,
    ):
        edges = np.flatnonzero(np.diff(sound, prepend=False, append=False)).reshape(-1, 2) * layout.hop
        pieces += [segment[start:stop] for start, stop in edges if stop - start >= layout.rate_hz]
    if not (pieces and found.used.any()):
        raise TrainingError(
            f"The signal of {names} is flat or faulty. Check the electrodes, and record again."
        )
    return TrainingSignal(backend, layout, seed, pieces, nothing[:1] * len(pieces)), found.used.copy()
