"""What a model's signal stages do to the mains, and to a disturbance."""

import math
from collections.abc import Iterator

from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import resample
from nervelane.kernels.ops.quality import MAINS_HZ
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.decoding.quality import QualityCheck
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.stages.base import SignalStage
from nervelane.pipelines.stages.layout import Layout, Tap

_MAINS_WANDER_HZ = 0.2
_MOST_SETTLE_S = 5.0


def quality_check(space: Workspace, model: Model) -> QualityCheck:
    """With the model's limits, and with what its filters let through of the mains."""
    gains = [max(_gain(model, hz + side * _MAINS_WANDER_HZ) for side in (-1, 1)) for hz in MAINS_HZ]
    return QualityCheck(space, model.layout, model.limits, gains)


def settle_samples(model: Model) -> int:
    """How long the stages need to forget a start or a fault."""
    # With the offset removed, a start is no larger than the signal. With it, it can be thousands of times so.
    decays = 3 if recipes.blocks_offset(model.recipe) else 12
    memory = reach = 0.0
    for path, (tap, chain) in zip(recipes.paths(model.recipe), _chains(model), strict=True):
        inner = max(stage.memory_samples(model.learned[key]) for key, stage in path.features) * tap.stretch
        links = [(stage, learned, own, model.rate_hz / own.rate_hz) for stage, learned, own in chain]
        fading = sum(stage.memory_samples(learned) * slow for stage, learned, _, slow in links)
        lasting = sum(stage.reach_samples(own) * slow for stage, _, own, slow in links)
        memory, reach = max(memory, inner + fading), max(reach, 2 * tap.delay + lasting)
    return math.ceil(min(decays * memory, _MOST_SETTLE_S * model.rate_hz)) + math.ceil(reach)


def _chains(model: Model) -> Iterator[tuple[Tap, list[tuple[SignalStage, Learned, Layout]]]]:
    """The way from the input to each branch's features."""
    shared = [(stage, model.learned[key], model.layout) for key, stage in recipes.trunk(model.recipe)]
    for path in recipes.paths(model.recipe):
        tap = path.tap(model.layout)
        yield tap, shared + [(stage, model.learned[key], tap.layout) for key, stage in path.signal]


def _gain(model: Model, frequency_hz: float) -> float:
    return max(
        math.prod(stage.gain(learned, frequency_hz, own.rate_hz) for stage, learned, own in chain)
        * (tap.stretch == 1 or frequency_hz < resample.STOPPED_SHARE * tap.layout.rate_hz)
        for tap, chain in _chains(model)
    )
