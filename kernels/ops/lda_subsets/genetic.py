"""A genetic search over bit masks. Each generation's new masks go to the fitness function in one call."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Masks = NDArray[np.bool_]

TOURNAMENT = 3
ELITE = 2


class Evolved(NamedTuple):
    """The fittest mask that was seen."""

    mask: Masks
    fitness: float
    evaluations: int
    """How many distinct masks were evaluated."""


def evolve(
    fitness: Callable[[Masks], NDArray[np.float64]],
    genes: int,
    budget: int,
    *,
    population: int,
    generations: int,
    seed: int,
) -> Evolved:
    """Maximise `fitness`, which takes (masks, genes), over masks with 1 to `budget` genes set.

    Tournaments choose the parents, crossover is uniform, and a gene mutates with a chance of 1 / genes.
    """
    random = np.random.default_rng(seed)
    seen: dict[bytes, float] = {}

    def judged(masks: Masks) -> NDArray[np.float64]:
        keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
        if new := {key: index for index, key in enumerate(keys) if key not in seen}:
            seen.update(zip(new, fitness(masks[list(new.values())]).tolist(), strict=True))
        return np.array([seen[key] for key in keys])

    masks = _repaired(np.ones((population, genes), np.bool_), budget, random)
    scores = judged(masks)
    for _ in range(generations):
        rivals = random.integers(population, size=(2, population, TOURNAMENT))
        mothers, fathers = np.take_along_axis(rivals, scores[rivals].argmax(axis=2)[..., None], 2)[..., 0]
        children = np.where(random.random(masks.shape) < 0.5, masks[mothers], masks[fathers])
        children = _repaired(children ^ (random.random(masks.shape) < 1 / genes), budget, random)
        children[:ELITE] = masks[np.argsort(-scores, kind="stable")[:ELITE]]
        masks, scores = children, judged(children)
    best = int(scores.argmax())
    return Evolved(masks[best], float(scores[best]), len(seen))


def _repaired(masks: Masks, budget: int, random: np.random.Generator) -> Masks:
    """A mask over the budget loses genes at random, and an empty one gains one."""
    ranks = random.random(masks.shape) - masks  # The set genes come first, in a random order.
    kept = np.clip(masks.sum(axis=1), 1, budget)
    last = np.sort(ranks, axis=1)[np.arange(len(masks)), kept - 1]
    return np.asarray(ranks <= last[:, None])
