"""New components from a pipeline's recent signal. This runs in a worker, and never in the engine."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.pipelines.artifacts.components import Components, cleaning_matrix, likeness
from nervelane.pipelines.artifacts.fit import Fit
from nervelane.pipelines.artifacts.overrules import Overrule, chosen
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.cleaning import checks
from nervelane.pipelines.cleaning.recent import good_spans, input_of
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.recipe import live_ica

_LEAST_TELLING_ITERATIONS, _LEAST_OVERLAP, _FURTHER_RUNS = 50, 0.98, 4
_MOST_COMPARED_S = 30.0


def refit(
    model: Model,
    current: Components,
    raw: NDArray[Any],
    route: Route,
    backend: Backend,
    *,
    least_s: float,
    overrules: Sequence[Overrule] = (),
) -> Components | None:
    """`raw` is a continuous stretch of the source. Returns None if the current components still do the job.

    Raises `TrainingError`, with the reason, for a fit that must not be used.
    """
    found = live_ica(model.recipe)
    assert found is not None
    key, stage = found
    raw = raw[: len(raw) - len(raw) % model.layout.hop]
    spans = good_spans(model, raw, route, backend, least_s)
    signal = input_of(key, model, raw, route, backend)
    fit = stage.fit_of(dataclasses.replace(signal, segments=[signal.segments[0][a:b] for a, b in spans]))
    new = _with_dormant(_matched(_settled(fit, current), current), current, fit)

    before, after = (cleaning_matrix(*chosen(each, overrules, model.id).taken) for each in (current, new))
    if not checks.is_better(before, after, chosen(new, overrules, model.id).taken[0], fit.excerpt):
        return None
    checks.check_rhythms(before, after, fit.excerpt)
    decoder = Decoder(model, backend, live=False)
    decoder.route(route)
    start, stop = max(spans, key=lambda span: span[1] - span[0])
    span = slice(max(start, stop - round(_MOST_COMPARED_S * model.rate_hz)), stop)
    checks.check_answers(before, after, decoder, raw[span], signal.segments[0][span])
    return new


def _settled(fit: Fit, current: Components) -> Components:
    """Among components that are all but Gaussian, FastICA wanders for ever, and that does no harm.

    So a fit that doesn't converge still counts if its artifacts stay put through a whole further run.
    One run in a hundred ends just as a component passes by an artifact, so there are several tries.
    """
    first = fit.components(start=current.unmixing)
    if len(first) == 0:
        raise TrainingError("The recent signal is flat.")
    if first.converged[0]:
        return first
    earlier = first
    for _ in range(_FURTHER_RUNS if fit.criteria.max_iterations >= _LEAST_TELLING_ITERATIONS else 0):
        later = fit.components(start=earlier.unmixing)
        overlaps = np.linalg.svd(earlier.taken[1] @ later.taken[0], compute_uv=False)
        if earlier.removed.sum() == later.removed.sum() and np.all(overlaps >= _LEAST_OVERLAP):
            return later
        earlier = later
    raise TrainingError(first.warnings()[0])


def _matched(new: Components, current: Components) -> Components:
    """In the order, and with the signs, of the current components that they resemble."""
    from scipy.optimize import linear_sum_assignment

    alike = likeness(current.mixing, new.mixing)
    # An artifact whose map has moved far is still the same artifact.
    old_kinds, new_kinds = (np.where(each.removed, each.scores.argmax(axis=1), -1) for each in (current, new))
    same_kind = (old_kinds[:, None] == new_kinds) & new.removed
    olds, news = linear_sum_assignment(np.abs(alike) + same_kind, maximize=True)
    others = np.setdiff1d(np.arange(len(new)), news)
    signs = np.concatenate([np.copysign(1, alike[olds, news]), np.ones(len(others))])
    return new.reordered(np.concatenate([news, others]), signs)


def _with_dormant(new: Components, current: Components, fit: Fit) -> Components:
    """A minute with no blink doesn't mean that the blinks are over, so their map stays removed."""
    present = {new.reason(index) for index in new.removed_numbers}
    for old in current.removed_numbers:
        scalp_map = current.mixing[:, old]
        has_room = new.removed.sum() < fit.criteria.cap(len(new))
        if current.reason(old) not in present and has_room and scalp_map @ fit.precision @ scalp_map > 0:
            is_free = old < len(new) and not new.removed[old]
            index = old if is_free else int(np.argmax(np.abs(new.unmixing @ scalp_map) * ~new.removed))
            scores, removed = new.scores.copy(), new.removed.copy()
            scores[index], removed[index] = current.scores[old], True
            new = new.pinned(index, scalp_map, fit.precision).but(scores=scores, removed=removed)
    return new
