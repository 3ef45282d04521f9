"""A regression's controls, and its scores."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backend import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.controls import Control
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.errors import TrainingError
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.settings import listed

_NEAR_ZERO, _RESTING_SHARE = 0.05, 0.1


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


@dataclass(frozen=True, kw_only=True)
class RegressionScore:
    """Of the raw estimates, before the dead band and the ramp, against each window's last sample."""

    r2: float | None
    """The mean over the controls that vary."""
    controls: dict[str, dict[str, float | None]]
    """Each with its `r2`, and its `rmse` in its own unit."""
    windows: int

    def summary(self) -> list[str]:
        """What the figures mean."""
        return [
            f"{name}: R² {'unknown' if own['r2'] is None else format(own['r2'], '.3f')}, "
            f"RMS error {own['rmse']:.3g}, over {self.windows} windows."
            for name, own in self.controls.items()
        ]


def evaluate_regression(
    model: Model, recordings: Sequence[Recording], backend: str, report: str | os.PathLike[str] | None
) -> RegressionScore:
    """Score every window that is past the warm-up and has all its targets."""
    decoder, names = Decoder(model, get_backend(backend), live=False), [each.name for each in model.controls]
    low, high = np.array([control.range for control in model.controls]).T
    runs = []
    for recording in recordings:
        decoder.route(match(model.input, recording.offer))
        pieces = []
        for start, stop in recording.segments:
            shares = decoder.decode(recording.blocks(start, stop))
            ends = decoder.hop * np.arange(1, len(shares) + 1)
            is_warm = ends >= decoder.window + decoder.settle
            pieces.append((start + ends[is_warm] - 1, low + np.clip(shares[is_warm], 0, 1) * (high - low)))
        samples, found = map(np.concatenate, zip(*pieces, strict=True))
        runs.append((samples / recording.rate_hz, read_values(recording, names, samples), found))
    _, truth, found = map(np.concatenate, zip(*runs, strict=True))
    if not (known := np.isfinite(truth).all(axis=1)).any():
        raise TrainingError(
            "There is no window to score: the recordings are too short, or their targets empty."
        )
    errors, spreads = np.mean((found - truth)[known] ** 2, axis=0).tolist(), truth[known].var(axis=0).tolist()
    scores = {
        name: {"r2": 1 - error / spread if spread else None, "rmse": error**0.5}
        for name, error, spread in zip(names, errors, spreads, strict=True)
    }
    explained = [own["r2"] for own in scores.values() if own["r2"] is not None]
    result = RegressionScore(
        r2=float(np.mean(explained)) if explained else None, controls=scores, windows=int(known.sum())
    )
    if report is not None:
        curves = (
            charts.lines(
                f"{name} in {recording.name}",
                [
                    charts.Series("Target", times, truth[:, column]),
                    charts.Series("Estimate", times, found[:, column]),
                ],
                x_label="Time (s)",
            )
            for recording, (times, truth, found) in zip(recordings, runs, strict=True)
            for column, name in enumerate(names)
            if len(times)
        )
        page.save(
            page.render(f"Evaluation of model {model.id}", *map(page.paragraph, result.summary()), *curves),
            report,
        )
    return result
