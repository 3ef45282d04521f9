"""A user's word on a component. It belongs to a scalp map, since a refit may renumber the components."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from nervelane.pipelines.artifacts.components import Components, likeness
from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.common.settings import Settings

_LEAST_LIKENESS = 0.9


class Overrule(Settings):
    """Keeps or removes the component that has this map, while this model runs."""

    model_id: str
    removed: bool
    map: tuple[float, ...] = Field(min_length=1, max_length=MOST_CHANNELS)


def bind(overrules: Sequence[Overrule], model_id: str, components: Components) -> dict[int, Overrule]:
    """The overrule of each component that has one. One whose map is like no component's lies dormant."""
    own = [
        each for each in overrules if each.model_id == model_id and len(each.map) == len(components.mixing)
    ]
    bound: dict[int, Overrule] = {}
    if own and len(components):
        alike = np.abs(likeness(np.array([each.map for each in own]).T, components.mixing))
        while alike.max() >= _LEAST_LIKENESS:
            number, index = divmod(int(alike.argmax()), len(components))
            bound[index] = own[number]
            alike[number] = alike[:, index] = 0
    return bound


def chosen(components: Components, overrules: Sequence[Overrule], model_id: str) -> Components:
    """The components with the user's choices in place of the automatic ones."""
    removed = components.removed.copy()
    for index, overrule in bind(overrules, model_id, components).items():
        removed[index] = overrule.removed
    return components.but(removed=removed)
