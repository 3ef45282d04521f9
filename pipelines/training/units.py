"""A model of motor units alone. It needs no labels, and its controls are known only once the units are."""

import dataclasses
from collections.abc import Sequence

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import quality
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.models.quality import default_limits
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.motor_units import LEAST_S, MotorUnits, rate_controls
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.unlabelled import sound_signal


def fit_units(
    blueprint: Blueprint, recordings: Sequence[Recording], seed: int, backend: str, progress: Progress | None
) -> Model:
    """`blueprint` is of a recipe with `firing_rates`."""
    recipe, tell, hardware = blueprint.recipe, progress or silent, get_backend(backend)
    key, stage = recipes.paths(recipe)[0].features[0]
    assert isinstance(stage, MotorUnits)
    signal, used = sound_signal(
        blueprint, recordings, seed, hardware, LEAST_S, "a steady contraction of about 30 s"
    )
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
