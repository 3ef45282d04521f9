"""A model of motor units alone. It needs no labels, and its controls are known only once the units are."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, get_backend
from nervelane.kernels.ops import quality
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.models.quality import default_limits, span_of
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.motor_units import LEAST_S, MotorUnits, rate_controls
from nervelane.pipelines.stages.signal import TrainingSignal, admitted
from nervelane.pipelines.training import soundness
from nervelane.pipelines.training.quality import fit_limits


def fit_units(
    blueprint: Blueprint, recordings: Sequence[Recording], seed: int, backend: str, progress: Progress | None
) -> Model:
    """`blueprint` is of a recipe with `firing_rates`."""
    recipe, tell, hardware = blueprint.recipe, progress or silent, get_backend(backend)
    key, stage = recipes.paths(recipe)[0].features[0]
    assert isinstance(stage, MotorUnits)
    if seed < 0:
        raise TrainingError(f"The seed must be 0 or more, but is {seed}.")
    signal, used = _sound_signal(blueprint, recordings, seed, hardware)
    learned: dict[str, Learned] = {}
    limits = fit_limits(signal, used)
    with hardware.batch():
        for own_key, filtering in recipes.trunk(recipe):
            learned[own_key] = filtering.fit(signal)
            signal = signal.after(filtering, learned[own_key])
        # An amplifier's first samples are often far off, and the filters ring with them.
        lead = signal.layout.hop
        signal = dataclasses.replace(signal, segments=[segment[lead:] for segment in signal.segments])
        learned[key] = stage.fit(signal, lambda share: tell(0.1 + 0.9 * share, "separating"))
    used &= ~learned[key]["left_out"]
    # A steady contraction doesn't show how quiet the muscle is at rest.
    limits[quality.LOW_LEVEL] = default_limits(len(used))[quality.LOW_LEVEL]
    learned[QUALITY_KEY] = {"limits": limits, "used": used}
    count = len(learned[key]["lags"])
    recipe = recipe.model_copy(update={"features": (stage.model_copy(update={"most_units": count}),)})
    tell(1.0, "done")
    return Model(blueprint.model_copy(update={"recipe": recipe, "controls": rate_controls(count)}), learned)


def _sound_signal(
    blueprint: Blueprint, recordings: Sequence[Recording], seed: int, backend: Backend
) -> tuple[TrainingSignal, NDArray[np.bool_]]:
    """The stretches without a fault, with the channels that are often faulty silenced; and which aren't."""
    layout = recipes.lay_out(blueprint.recipe, blueprint.input.channels, blueprint.input.rate_hz)
    # Judging the signal at each of a live model's short hops would take longer than separating it.
    layout = dataclasses.replace(layout, hop=span_of(layout) // 2)
    segments = [
        admitted(
            recording.blocks(start, stop - (stop - start) % layout.hop),
            match(blueprint.input, recording.info, f"A model of {recordings[0].name}"),
            recipes.blocks_offset(blueprint.recipe),
        )
        for recording in recordings
        for start, stop in recording.segments
        if stop - start >= layout.rate_hz
    ]
    names = listed(recording.name for recording in recordings)
    if sum(map(len, segments)) < LEAST_S * layout.rate_hz:
        raise TrainingError(
            f"{names} is under {LEAST_S:g} s long. Record a steady contraction of about 30 s."
        )
    nothing = [np.empty(0, np.int64)] * len(segments)
    found = soundness.inspect(TrainingSignal(backend, layout, seed, segments, nothing, nothing))
    pieces = []
    for segment, sound in zip(
        segments,
        np.split(found.hops, np.cumsum([len(each) // layout.hop for each in segments])),
        strict=False,
    ):
        segment[:, ~found.used] = 0
        edges = np.flatnonzero(np.diff(sound, prepend=False, append=False)).reshape(-1, 2) * layout.hop
        pieces += [segment[start:stop] for start, stop in edges if stop - start >= layout.rate_hz]
    if not (pieces and found.used.any()):
        raise TrainingError(
            f"The signal of {names} is flat or faulty. Check the amplifier and the grid, and record again."
        )
    return TrainingSignal(backend, layout, seed, pieces, nothing[:1] * len(pieces)), found.used.copy()
