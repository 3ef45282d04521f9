"""A regression's targets, and the controls that they become."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.controls import Control
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording

_NEAR_ZERO, _RESTING_SHARE = 0.05, 0.1
_LEVEL = re.compile(r"(.*\S)\s+(\d{1,3})\s*%")


def level_label(movement: str, share: float) -> str:
    """The label of a cue that asks for this share of the full effort."""
    return f"{movement} {round(100 * share)}%"


def level_of(label: str) -> tuple[str, float] | None:
    """The reverse, or None for any other label."""
    return (found[1], int(found[2]) / 100) if (found := _LEVEL.fullmatch(label.strip())) else None


def with_cued_targets(recording: Recording) -> Recording:
    """If it has no targets, labels such as `grip 40%` give them. Rest is 0, and all else is unknown."""
    levels = {label: level for label in recording.classes if (level := level_of(label))}
    if recording.targets or not levels:
        return recording
    names = list(dict.fromkeys(name for name, _ in levels.values()))
    known = [t for t in recording.trials if t.label in levels or t.label.strip().casefold() == "rest"]

    def read_targets(start: int, stop: int) -> NDArray[np.float64]:
        values = np.full((stop - start, len(names)), np.nan)
        for trial in (each for each in known if each.start < stop and each.stop > start):
            name, share = levels.get(trial.label, ("", 0.0))
            values[max(trial.start - start, 0) : trial.stop - start] = [share * (name == n) for n in names]
        return values

    return dataclasses.replace(recording, targets=tuple(names), read_targets=read_targets)


def read_values(
    recording: Recording, names: Sequence[str], samples: NDArray[np.int64]
) -> NDArray[np.float64]:
    """(samples, names): the targets at these rising samples."""
    if missing := [name for name in names if name not in recording.targets]:
        raise TrainingError(
            f"{recording.name} has no target {listed(missing)}. Name its columns with --targets."
        )
    columns, parts = [recording.targets.index(name) for name in names], [np.empty((0, len(names)))]
    for start in range(0, recording.samples, recording.block_samples):
        stop = min(start + recording.block_samples, recording.samples)
        if len(rows := samples[slice(*np.searchsorted(samples, [start, stop]))]):
            parts.append(recording.read_targets(start, stop)[rows - start][:, columns])
    return np.concatenate(parts)


def controls_of(recipe: Recipe, recordings: Sequence[Recording]) -> tuple[Control, ...]:
    """One for each target, with the range that it has in the recordings."""
    if not (names := recordings[0].targets):
        raise TrainingError(
            f"Regression needs continuous values, and {recordings[0].name} has none. "
            "Name the columns of forces or angles with --targets."
        )
    values = np.concatenate([read_values(each, names, np.arange(each.samples)) for each in recordings])
    controls = []
    for name, column in zip(names, values.T, strict=True):
        column = column[np.isfinite(column)]
        if len(column) == 0 or np.ptp(column) == 0 or np.abs(column).max() > 1e15:
            raise TrainingError(f"The target {name} never changes, or is out of all range. Leave it out.")
        rests = np.mean(np.abs(column) <= _NEAR_ZERO * np.abs(column).max()) >= _RESTING_SHARE
        if recipe.control_kind == "velocity" and not rests:
            raise TrainingError(
                f"The target {name} doesn't rest at 0, so as a velocity it would never stop. "
                "Subtract its resting value, or set control_kind to position."
            )
        low, high = float(column.min()), float(column.max())
        if rests and recipe.control_kind != "position":
            # A sensor's noise around 0 is no range to move in.
            low, high = (edge if abs(edge) > _NEAR_ZERO * max(-low, high) else 0.0 for edge in (low, high))
            controls.append(Control(name=name, kind="velocity", range=(low, high)))
        else:
            controls.append(Control(name=name, kind="position", range=(low, high)))
    return tuple(controls)


def as_shares(values: NDArray[np.float64], controls: Sequence[Control]) -> NDArray[np.float64]:
    """(windows, controls) in their own units, with 0 and 1 at the ends of each one's range."""
    low, high = np.array([control.range for control in controls]).T
    return np.asarray((values - low) / (high - low))


def as_values(shares: NDArray[np.float32], controls: Sequence[Control]) -> NDArray[np.float64]:
    """The reverse, but never outside a range."""
    low, high = np.array([control.range for control in controls]).T
    return np.asarray(low + np.clip(shares, 0, 1) * (high - low))
