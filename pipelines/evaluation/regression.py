"""Scores a regression's estimates against their targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.evaluation.commands import BackgroundFigures, command_summary
from nervelane.pipelines.evaluation.unseen import Unseen
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.recording import Recording, Span, reading_warnings
from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.training.targets import as_values, read_values
from nervelane.pipelines.training.windows import timed_segments

_LEAST_R2 = 0.5


@dataclass(frozen=True, kw_only=True)
class RegressionScore(BackgroundFigures):
    """Of the raw estimates, before the dead band and the ramp, against each window's last sample."""

    r2: float | None
    """The mean over the controls that vary."""
    controls: dict[str, dict[str, float | None]]
    """Each with its `r2`, and its `rmse` in its own unit."""
    windows: int
    failed_classes: list[str]
    """The controls of which it explains less than half."""
    unfit: str | None
    """Why such a model must not go live, or None."""
    notes: list[str]

    def summary(self) -> list[str]:
        """What the figures mean."""
        lines = [*control_summary(self.controls, self.windows), *command_summary(vars(self)), *self.notes]
        return lines + ([self.unfit] if self.unfit else [])


def control_summary(controls: Mapping[str, Mapping[str, float | None]], windows: int) -> list[str]:
    """Each control's score in words."""
    return [
        f"{name}: R² {_shown(own['r2'])}, RMS error {own['rmse']:.3g}, over {windows} windows."
        for name, own in controls.items()
    ]


class Estimates(NamedTuple):
    """Each array has a row for each window, in the order of time."""

    names: Sequence[str]
    runs: NDArray[np.int64]
    samples: NDArray[np.int64]
    """Each window's last."""
    truth: NDArray[np.float64]
    """(windows, controls). Some may be NaN."""
    found: NDArray[np.float64]
    notes: Sequence[str] = ()
    background: Mapping[str, Any] = {}
    """The fields of `BackgroundFigures`."""

    def score(self, among: NDArray[np.bool_] | bool = True) -> RegressionScore:
        """Errors count against the variance of all windows, since in a part a target may hardly vary."""
        known = np.isfinite(self.truth).all(axis=1)
        if not (scored := known & among).any():
            raise TrainingError(
                "There is no window to score: the recordings are too short, or their targets empty."
            )
        errors = np.mean((self.found - self.truth)[scored] ** 2, axis=0).tolist()
        spreads = self.truth[known].var(axis=0).tolist()
        scores = {
            name: {"r2": 1 - error / spread if spread else None, "rmse": error**0.5}
            for name, error, spread in zip(self.names, errors, spreads, strict=True)
        }
        explained = [own["r2"] for own in scores.values() if own["r2"] is not None]
        r2 = float(np.mean(explained)) if explained else None
        failed = [name for name, own in scores.items() if own["r2"] is not None and own["r2"] < _LEAST_R2]
        unfit = f"The model must not go live: its R² is under {_LEAST_R2:g} for {listed(failed)}."
        return RegressionScore(
            r2=r2,
            controls=scores,
            windows=int(scored.sum()),
            failed_classes=failed,
            unfit=unfit if failed else None,
            notes=list(self.notes),
            **self.background,
        )

    def fold_scores(self, fold_of: NDArray[np.int64], names: Sequence[str]) -> list[dict[str, Any]]:
        """Each fold's `held_out` in words, `r2` and `windows`."""
        scores = [(name, self.score(fold_of == fold)) for fold, name in enumerate(names)]
        return [{"held_out": name, "r2": own.r2, "windows": own.windows} for name, own in scores]


def refuse_policy(policy: Policy | None, background: Sequence[Span]) -> None:
    """But for its false starts on background, a regression's figures are all of its raw estimates."""
    if policy not in (None, Policy(), Policy(caution=policy.caution) if policy and background else None):
        raise TrainingError("A policy, --threshold and --vote have no effect on a regression's scores.")


def estimate(
    model: Model, recordings: Sequence[Recording], settle_s: float, backend: str, unseen: Unseen
) -> Estimates:
    """For the windows that training would use."""
    decoder, names = Decoder(model, get_backend(backend), live=False), [each.name for each in model.controls]
    pieces = []
    for run, recording in enumerate(recordings):
        decoder.route(match(model.input, recording.info))
        for start, stop, trial_hops in unseen.sift(run, timed_segments(recording, model.layout, settle_s)):
            hops = np.array([hop for _, own in trial_hops for hop in own], np.int64)
            samples = start + (hops + 1) * decoder.hop - 1
            found = as_values(decoder.decode(recording.blocks(start, stop))[hops], model.controls)
            pieces.append((np.full(len(hops), run), samples, read_values(recording, names, samples), found))
    unseen.check_any_left()
    columns: list[Any] = [np.concatenate(column) for column in zip(*pieces, strict=True)]
    return Estimates(names, *columns)._replace(notes=unseen.notes())


def fold_table(folds: Sequence[Mapping[str, Any]]) -> tuple[Sequence[str], list[Sequence[object]]]:
    """The headings, and a row for each fold."""
    return ("Held out", "Windows", "R²"), [(f["held_out"], f["windows"], _shown(f["r2"])) for f in folds]


def render(
    title: str, estimates: Estimates, recordings: Sequence[Recording], folds: Sequence[Mapping[str, Any]] = ()
) -> bytes:
    """One HTML page. `folds` are those of a cross-validation."""
    curves = []
    for run in np.unique(estimates.runs):
        own, recording = estimates.runs == run, recordings[run]
        times = estimates.samples[own] / recording.rate_hz
        for name, truth, found in zip(estimates.names, estimates.truth.T, estimates.found.T, strict=True):
            lines = [charts.Series("Target", times, truth[own]), charts.Series("Estimate", times, found[own])]
            curves.append(charts.lines(f"{name} in {recording.name}", lines, x_label="Time (s)"))
    table = page.table(*fold_table(folds)) if folds else None
    warnings = map(page.warning, reading_warnings(recordings))
    return page.render(title, *warnings, *map(page.paragraph, estimates.score().summary()), table, *curves)


def _shown(r2: float | None) -> str:
    return "unknown" if r2 is None else f"{r2:.3f}"
