"""A pipeline's recent signal, as a refit takes it."""

import itertools
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.kernels.backends.workspace import Workspace, batch_hops
from nervelane.kernels.ops.intake.feeder import Feeder
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding import chains
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.stages.signal import TrainingSignal, Unread, admitted

_LEAST_PIECE_S = 2.0


def good_spans(
    model: Model, raw: NDArray[Any], route: Route, backend: Backend, least_s: float
) -> list[tuple[int, int]]:
    """The stretches in which the pipeline would have been neither `bad_signal` nor `warming_up`."""
    layout, channels, settle = model.layout, len(model.channels), chains.settle_samples(model)
    space = Workspace(backend, layout.hop, layout.window, batch_hops(layout.hop, channels, 0))
    check = chains.quality_check(space, model)
    feeder = Feeder(space, channels, check.bind, remove_offset=recipes.blocks_offset(model.recipe))
    feeder.route(route.columns, route.scales)
    good, faulty = np.ones(len(raw), bool), Counter[str]()
    good[:settle] = False
    for first, count in feeder.run(raw):
        for index in range(count):
            end = (first + index + 1) * layout.hop
            found = check.faults(feeder, index, end) if end >= layout.window else ()
            if faults := [fault for fault in found if fault.matters]:
                good[end - check.span : end + settle] = False
                faulty.update(f"{model.channels[fault.channel]} ({fault.problem})" for fault in faults)
    edges = np.flatnonzero(np.diff(good, prepend=False, append=False)).reshape(-1, 2).tolist()
    spans = [(start, stop) for start, stop in edges if stop - start >= _LEAST_PIECE_S * model.rate_hz]
    if (good_s := sum(stop - start for start, stop in spans) / model.rate_hz) < least_s:
        why = f" Mend {listed([name for name, _ in faulty.most_common()], 4)}." if faulty else ""
        raise TrainingError(
            f"There is {good_s:.0f} s of good recent signal, and a refit needs {least_s:g}.{why}"
        )
    return spans


def input_of(key: str, model: Model, raw: NDArray[Any], route: Route, backend: Backend) -> TrainingSignal:
    """The signal as the stage `key` got it."""
    whole = admitted([Unread([raw], len(raw), route)], recipes.blocks_offset(model.recipe))
    signal = TrainingSignal(backend, model.layout, 0, whole, [np.empty(0, np.int64)])
    for earlier, stage in itertools.takewhile(lambda keyed: keyed[0] != key, recipes.trunk(model.recipe)):
        signal = signal.after(stage, model.learned[earlier])
    return signal
