"""A model for neurofeedback, from a recording of its user at ease."""

import dataclasses
from collections.abc import Sequence

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.sizing import lay_out
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.band_power import BandPower
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.unlabelled import sound_signal

_LEAST_S, _LEAST_CALM_SHARE = 20.0, 0.3
_WANTED = "about a minute of sitting still with open eyes"


def fit_baseline(
    blueprint: Blueprint, recordings: Sequence[Recording], seed: int, backend: str, progress: Progress | None
) -> Model:
    """`blueprint` is of a recipe with `baseline`."""
    recipe, hardware = blueprint.recipe, get_backend(backend)
    key, baseline = recipes.members(recipe)[0][0], recipes.baseline_of(recipe)
    bands = recipe.features[0]
    assert baseline is not None and isinstance(bands, BandPower)
    signal, used = sound_signal(blueprint, recordings, seed, hardware, _LEAST_S, _WANTED)
    layout = lay_out(recipe, blueprint.input.channels, blueprint.input.rate_hz)
    segments = [
        each[: len(each) - len(each) % layout.hop]
        for each in signal.segments
        if len(each) >= layout.window + layout.hop
    ]
    if sum(map(len, segments)) < _LEAST_S / 2 * layout.rate_hz:
        raise TrainingError(f"Most of the signal is faulty. Mend the electrodes, and record {_WANTED}.")
    signal = dataclasses.replace(signal, layout=layout, segments=segments).with_every_window()
    learned: dict[str, Learned] = {QUALITY_KEY: {"limits": fit_limits(signal, used), "used": used}}
    with hardware.batch():
        for own_key, own in recipes.trunk(recipe):
            learned[own_key] = own.fit(signal)
            signal = signal.after(own, learned[own_key])
        rows = signal.features(bands, {})
    learned[key], is_calm = baseline.learn(bands.bands_hz, layout.channels, used, rows)
    if is_calm.mean() < _LEAST_CALM_SHARE:
        raise TrainingError(
            f"Only {is_calm.mean():.0%} of the signal is free of blinks, movement and muscle. "
            f"Record {_WANTED}, or name fewer channels in --channels."
        )
    (progress or silent)(1.0, "done")
    return Model(blueprint, learned)
