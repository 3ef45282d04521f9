"""Background: signal in which the wearer does other things, and which must command nothing."""

import dataclasses
from collections.abc import Sequence

from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.model import Blueprint
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recordings.recording import Recording, Span, check_several
from nervelane.pipelines.stages.signal import TrainingSignal, Unread, admitted

EVERYDAY = "everyday activity"
"""A trial with this label is background, and no class."""


def is_background(label: str) -> bool:
    """Whether a trial with this label is."""
    return label.strip().casefold() == EVERYDAY


def spans_of(recordings: Sequence[Recording], background: Sequence[Recording]) -> list[Span]:
    """The recordings' trials of everyday activity, and all of `background`, whatever its labels."""
    if background:
        check_several(background)
    spans = [Span(each, *segment) for each in background for segment in each.segments]
    return spans + [
        Span(each, max(trial.start, start), min(trial.stop, stop))
        for each in recordings
        for trial in each.trials
        if is_background(trial.label)
        for start, stop in each.segments
        if start < trial.stop and trial.start < stop
    ]


def read_spans(blueprint: Blueprint, spans: Sequence[Span], like: TrainingSignal) -> TrainingSignal | None:
    """The raw signal, with every window wanted. None if there are no spans."""
    if not spans:
        return None
    if not blueprint.recipe.rest_gate:
        raise TrainingError(
            "Background is learned by the rest gate, and this model has none. Only a model of EMG has it by "
            "default. Leave the background out, or train with --rest-gate."
        )
    hop, unread = like.layout.hop, []
    for recording, start, stop in spans:
        route = match(blueprint.input, recording.info)
        if (length := (stop - start) // hop * hop) >= like.layout.window:
            unread.append(Unread(recording.blocks(start, start + length), length, route))
    if not unread:
        names = listed(dict.fromkeys(span.recording.name for span in spans))
        raise TrainingError(
            f"The background in {names} is shorter than a window of {blueprint.recipe.window_ms:g} ms."
        )
    segments = admitted(unread, recipes.blocks_offset(blueprint.recipe))
    return dataclasses.replace(like, segments=segments).with_every_window()


def seconds_of(signal: TrainingSignal) -> float:
    """How long it lasts."""
    return sum(map(len, signal.segments)) / signal.layout.rate_hz
