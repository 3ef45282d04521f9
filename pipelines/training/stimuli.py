"""The frequencies of an SSVEP recipe that doesn't give them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.quality import MAINS_HZ
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.flicker import Attended, FlickerBands
from nervelane.pipelines.stages.ssvep import Stimuli, columns_to_watch

_IN_A_NAME = re.compile(r"(\d+(?:\.\d+)?)\s*_?hz", re.IGNORECASE)
_STEP_HZ, _SEARCHED_HZ = 0.05, (5.0, 70.0)
_CHANCE_OF_A_BIN = 1e-4
_REMEDY = (
    "Name each class after its frequency, as in --labels 1=30Hz,2=20Hz, or set frequencies_hz in the recipe."
)


def named_classes(recipe: Recipe) -> list[str]:
    """A class for each frequency that the recipe gives."""
    found = (stage for _, stage in recipes.stages(recipe) if isinstance(stage, Stimuli))
    return next(([f"{hz:g} Hz" for hz in stage.frequencies_hz] for stage in found), [])


def learns_from(recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str]) -> bool:
    """Whether a recipe that can do without examples has some that it will use."""
    return _attends(recipe) and set(classes) <= {name for each in recordings for name in each.classes}


def _attends(recipe: Recipe) -> bool:
    return any(isinstance(member, Attended) for member in recipe.classifiers)


def with_frequencies(
    recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str], rest: str | None
) -> Recipe:
    """From the classes' names, or else from where each class's trials have a peak that the others lack."""
    every = [stage.frequencies_hz for _, stage in recipes.stages(recipe) if isinstance(stage, Stimuli)]
    stimuli, given = [name for name in classes if name != rest], next(filter(None, every), ())
    if given and len(given) != len(stimuli) and _attends(recipe):
        raise TrainingError(f"The recipe has {len(given)} frequencies, for the stimuli {listed(stimuli)}.")
    if all(every):
        return recipe
    if given:
        found = list(given)
    elif all(names := [_IN_A_NAME.search(name) for name in stimuli]):
        found = [float(name[1]) for name in names if name]
    else:
        found = _measured(recipe, recordings, classes, stimuli)
    if min(found) < 3:
        raise TrainingError(f"A stimulus of {min(found):g} Hz is too slow: the least is 3 Hz.")

    is_taught = learns_from(recipe, recordings, classes)

    def filled(stages: Sequence[FeatureStage]) -> tuple[FeatureStage, ...]:
        update = {"frequencies_hz": tuple(found)}
        return tuple(
            s.model_copy(update=update) if isinstance(s, Stimuli) and not s.frequencies_hz else s
            for s in stages
            if is_taught or not isinstance(s, FlickerBands) or len(stages) == 1
        )

    branches = tuple(
        branch.model_copy(update={"features": filled(branch.features)}) for branch in recipe.branches
    )
    return recipe.model_copy(update={"features": filled(recipe.features), "branches": branches})


def _measured(
    recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str], stimuli: list[str]
) -> list[float]:
    hz = np.arange(_SEARCHED_HZ[0], min(_SEARCHED_HZ[1], 0.45 * recordings[0].rate_hz), _STEP_HZ)
    peaks = {name: _peaks(recipe, recordings, name, hz) for name in classes}
    is_mains = np.abs(hz[:, None] - MAINS_HZ).min(axis=1) < 1
    found = []
    for name in stimuli:
        others = np.median([peaks[other][0] for other in classes if other != name], axis=0)
        own, least = peaks[name]
        contrast = (own / np.maximum(others, 1)).max(axis=1) * ~is_mains
        best = int(contrast.argmax())
        if contrast[best] < least:
            raise TrainingError(f"The trials of {name} show no flicker frequency. {_REMEDY}")
        at_half = np.abs(hz - hz[best] / 2) <= 2 * _STEP_HZ
        is_harmonic = contrast[at_half].max(initial=0) > max(least, np.sqrt(contrast[best]))
        found.append(round(float(hz[best]) / (1 + bool(is_harmonic)), 2))
    if np.any(np.diff(np.sort(found)) < 3 * _STEP_HZ):
        raise TrainingError(f"Two classes seem to have one frequency, among {listed(found)} Hz. {_REMEDY}")
    return found


def _peaks(
    recipe: Recipe, recordings: Sequence[Recording], label: str, hz: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """(frequencies, channels): the class's power over that around it; and a ratio beyond noise's."""
    from scipy.ndimage import median_filter
    from scipy.signal import detrend, zoom_fft
    from scipy.stats import gamma

    powers = []
    for recording in recordings:
        shared = tuple(name for name in recordings[0].channels if name in recording.channels)
        columns = [recording.channels.index(shared[place]) for place in columns_to_watch(shared)]
        usual = round((recipe.trial_ms or recipe.window_ms) * recording.rate_hz / 1000)
        for start, stop, name, _ in recording.trials:
            stop = min(stop if stop > start else start + usual, recording.samples)
            if name == label and stop - start >= recording.rate_hz:
                signal = detrend(np.nan_to_num(recording.read(start, stop)[:, columns].astype(float)), axis=0)
                tapered = signal * np.hanning(len(signal))[:, None]
                spectrum = zoom_fft(
                    tapered, [hz[0], hz[-1]], len(hz), fs=recording.rate_hz, endpoint=True, axis=0
                )
                powers.append(np.abs(spectrum) ** 2)
    if len({power.shape for power in powers}) != 1:
        raise TrainingError(
            f"There is no trial of {label}, a second long, to find its frequency in. {_REMEDY}"
        )
    # A typical trial, so that one with a burst can't make a peak.
    power = np.exp(np.mean(np.log(np.array(powers) + 1e-30), axis=0))
    around = median_filter(power, (round(5 / _STEP_HZ) + 1, 1), mode="nearest")
    # Noise's power is exponential. Its geometric mean is usually exp(-0.58) of its mean, and never above it.
    return power / around, gamma.isf(_CHANCE_OF_A_BIN, len(powers)) / len(powers) * np.exp(np.euler_gamma)
