"""Recalibrates a regression, which remembers rows of features with their targets."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.regression import Estimates, RegressionScore
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.memory import EXAMPLES_KEY
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.models.quality import widest
from nervelane.pipelines.recipes.recipe import GATE_KEY
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.rest_gate import RestGate
from nervelane.pipelines.training.gate import fit_gate
from nervelane.pipelines.training.members import answer, fit_regressors
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.remembering import kept_rows
from nervelane.pipelines.training.targets import as_shares
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import Mask, gather_for

_PARTS = 3
_MARGIN = 0.01


def adapt_regression(
    model: Model, recordings: Sequence[Recording], settle_s: float, backend: str
) -> Adaptation:
    """It learns from the new windows, and the remembered ones if those help. The ranges stay."""
    data, hardware = (
        gather_for(model.blueprint, "The model", recordings, settle_s, 0, backend),
        get_backend(backend),
    )
    if lost := [model.channels[channel] for channel in np.flatnonzero(model.used != data.used)]:
        raise TrainingError(
            f"{listed(lost)} is faulty in only one of the recordings, and a regression can't change its "
            "channels. Mend the electrode, or train again."
        )
    assert data.values is not None
    fitter, shares = Fitter(data, learned=model.learned), as_shares(data.values, model.controls)
    rows, known, names = (
        fitter.features(),
        np.asarray(np.isfinite(shares).all(axis=1)),
        [c.name for c in model.controls],
    )
    if idle := [name for name, own in zip(names, shares[known].T, strict=True) if len(np.unique(own)) < 2]:
        raise TrainingError(
            f"{listed(idle)} never changes in the recording. Work every control, and rest too."
        )
    old = model.learned[EXAMPLES_KEY]

    def pooled(among: Mask, *, with_old: bool) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        if not with_old:
            return rows[among], shares[among]
        step = -(-len(old["features"]) // int(known.sum()))  # The new day has at least half of the say.
        return np.r_[old["features"][::step], rows[among]], np.r_[old["shares"][::step], shares[among]]

    def fit(among: Mask, *, with_old: bool) -> dict[str, Learned]:
        return fit_regressors(model.recipe, *pooled(among, with_old=with_old), hardware, 0)

    # Seconds are dealt in turn, so that every part holds rest and each effort.
    parts = [data.trials // 2 % _PARTS == part for part in range(_PARTS)]

    def score(with_old: bool | None) -> RegressionScore:
        found = np.zeros_like(shares)
        for own in filter(np.any, parts):
            learned = model.learned if with_old is None else fit(data.clear_of(own), with_old=with_old)
            found[own] = answer(model.recipe, learned, rows[own], len(names), hardware).clip(0, 1)
        return Estimates(names, data.runs, data.samples, shares, found).score()

    before, scores = score(None), {with_old: score(with_old) for with_old in (True, False)[not old :]}
    with_old = bool(old) and (scores[True].r2 or 0) > (scores[False].r2 or 0) - _MARGIN
    if (after := scores[with_old]).unfit:
        raise TrainingError(f"{after.unfit} Check the electrodes, and record again.")
    limits = widest(model.limits, fit_limits(data.in_trials(np.zeros_like(known)), data.used))
    marks = provenance.mark(model.input, provenance.trial_spans(recordings, data.origins))
    learned = model.learned | fit(known, with_old=with_old)
    learned[EXAMPLES_KEY] = kept_rows(*pooled(known, with_old=with_old))
    learned[QUALITY_KEY] = {"limits": limits, "used": data.used}
    learned[PROVENANCE_KEY] = provenance.joined(model.learned[PROVENANCE_KEY], marks)
    if gate := model.gate:
        others, seconds = gate["others"].astype(np.float64), float(gate["background_s"][0])
        new = fit_gate(RestGate(), data, fitter.trunk, known)
        learned[GATE_KEY] = RestGate().with_background(new, others, seconds, 0)
    is_better = (after.r2 or 0) >= (before.r2 or 0) + _MARGIN
    verdict = "better" if is_better else "not shown to be better"
    return Adaptation(
        model=Model(model.blueprint, learned),
        old_model_id=model.id,
        class_windows={},
        measure="r2",
        old_accuracy=before.r2,
        new_accuracy=after.r2,
        held_out_windows=after.windows,
        is_better=is_better,
        comparison=f"On {after.windows} windows, the old model has an R² of {before.r2:.2f}, and new fits "
        f"made without them {after.r2:.2f}. The new model is {verdict}.",
    )
