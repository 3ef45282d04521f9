"""Teaches a model more everyday activity, without its gestures being made again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.adaptation.brief import refitted
from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.adaptation.strangers import Strangers
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models import provenance
from nervelane.pipelines.models.memory import EXAMPLES_KEY
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY
from nervelane.pipelines.recipes.recipe import GATE_KEY
from nervelane.pipelines.recordings.recording import Span
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.stages.signatures import START_MARGIN
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet

_CROWDED_UNDER = 0.5


def add_background(model: Model, spans: Sequence[Span], backend: str) -> Adaptation:
    """The rest gate learns it, and so do the classifiers of brief gestures. All else stays as it is."""
    if model.gate and not len(model.gate["taught"]):
        raise TrainingError(
            "A copy for sharing doesn't remember its gestures, so it can't learn what differs from them. "
            "Adapt the original."
        )
    whole, none = model.with_own_gate(), np.zeros(0, np.int64)
    rest = model.rest_number if model.classes else None
    like = TrainingSignal(get_backend(backend), model.layout, 0, [], [], None, model.classes, rest)
    data = TrainingSet(whole.blueprint, like, none, none, none, none, [], [], none, none, model.used)
    fitter = Fitter(data, background=spans, learned=whole.learned)
    with like.backend.batch():
        fitter.add_background()
        learned = fitter.learned
        learned[GATE_KEY] = Strangers.of(whole).kept_out_of(learned[GATE_KEY], rest)
        if (
            model.recipe.brief
            and model.learned[EXAMPLES_KEY]
            and (others := fitter.background_features()) is not None
        ):
            learned |= refitted(model, others, np.full(len(others), rest), like.backend)
    marks = provenance.joined(model.learned[PROVENANCE_KEY], provenance.mark(model.input, spans))
    seconds = sum(span.stop - span.start for span in spans) / model.rate_hz
    before, after = (_clear_shares(gate) for gate in (model.gate, learned[GATE_KEY]))
    names = model.classes or ["rest", *["a movement"] * (len(after) - 1)]
    crowded = dict.fromkeys(names[n] for n in np.flatnonzero((after < _CROWDED_UNDER) & (after < before)))
    warning = (
        f"The activity is very like {listed(crowded)}, which will now be harder to start. "
        "If it held that gesture, keep the old model."
    )
    return Adaptation(
        model=Model(whole.blueprint, learned | {PROVENANCE_KEY: marks}),
        old_model_id=model.id,
        class_windows=dict.fromkeys(model.classes, 0),
        old_accuracy=None,
        new_accuracy=None,
        held_out_windows=0,
        is_better=not crowded,
        comparison=f"The model has learned that {seconds:.0f} s more of activity are no command. "
        f"Of each gesture's taught windows, at least {after.min():.0%} still stand clear of such activity.",
        warnings=[warning] * bool(crowded),
    )


def _clear_shares(gate: Learned) -> NDArray[np.float64]:
    """For each class, the share of its remembered windows that have the margin to start a command."""
    planes = gate["margins"][gate["labels"]]
    is_clear = (gate["taught"] * planes[:, :-1]).sum(axis=1) + planes[:, -1] > START_MARGIN
    return np.asarray(np.bincount(gate["labels"], is_clear) / np.bincount(gate["labels"]))
