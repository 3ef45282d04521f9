"""What a model's signal stages do to the mains, and to a disturbance."""

import math

from nervelane.kernels.quality import MAINS_HZ
from nervelane.kernels.workspace import Workspace
from nervelane.pipelines.decoding.quality import QualityCheck
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.stages.base import SignalStage

_MAINS_WANDER_HZ = 0.2
_MOST_SETTLE_S = 5.0


def quality_check(space: Workspace, model: Model) -> QualityCheck:
    """With the model's limits, and with what its filters let through of the mains."""
    gains = [max(_gain(model, hz + side * _MAINS_WANDER_HZ) for side in (-1, 1)) for hz in MAINS_HZ]
    return QualityCheck(space, model.layout, model.learned[QUALITY_KEY]["limits"], gains)


def settle_samples(model: Model) -> int:
    """How long the stages need to forget a start or a fault."""
    # With the offset removed, a start is no larger than the signal. With it, it can be thousands of times so.
    decays = 3 if recipes.blocks_offset(model.recipe) else 12
    memory = max(sum(s.memory_samples(model.learned[key]) for key, s in chain) for chain in _chains(model))
    reach = max(sum(stage.reach_samples(model.layout) for _, stage in chain) for chain in _chains(model))
    return math.ceil(min(decays * memory, _MOST_SETTLE_S * model.rate_hz)) + reach


def _chains(model: Model) -> list[list[tuple[str, SignalStage]]]:
    return [recipes.trunk(model.recipe) + path.signal for path in recipes.paths(model.recipe)]


def _gain(model: Model, frequency_hz: float) -> float:
    return max(
        math.prod(stage.gain(model.learned[key], frequency_hz, model.rate_hz) for key, stage in chain)
        for chain in _chains(model)
    )
