"""The two ways to choose. A gene is a channel or a feature, and `owners` gives each feature's gene."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.kernels.ops.lda_subsets import Split, SubsetScorer
from nervelane.kernels.ops.lda_subsets.genetic import Masks, evolve
from nervelane.kernels.ops.rough_entropy import Table
from nervelane.pipelines.analysis.holdout import Nested
from nervelane.pipelines.analysis.settings import ChannelSettings

_SHRINKAGE = 0.05
_MARGIN_WEIGHT = 0.05
"""Of subsets that are about as accurate, the one that wins by more is likelier to hold on another day."""
_MOST_WINDOWS = 50_000
_MOST_SIZES = 8


class Problem(NamedTuple):
    """What there is to choose from."""

    backend: Backend
    features: NDArray[np.float32]
    labels: NDArray[np.int64]
    owners: NDArray[np.int64]
    nested: Nested


class Step(NamedTuple):
    """The best genes of one budget. A search's last step is its choice."""

    genes: list[int]
    score: float
    """The cross-validated accuracy, or the entropy that is left in bits."""


def budgets(most: int) -> list[int]:
    """The sizes on the curve: all up to 8, or that many from 1 to `most`."""
    if most <= _MOST_SIZES:
        return list(range(1, most + 1))
    return sorted({round(size) for size in np.geomspace(1, most, _MOST_SIZES).tolist()})


def genetic(problem: Problem, settings: ChannelSettings) -> Iterator[Step]:
    """A search of its own for each budget."""
    stride, genes = -(-len(problem.labels) // _MOST_WINDOWS), int(problem.owners.max()) + 1
    splits: list[Split] = [(train, test[::stride]) for train, test in problem.nested.inner]
    scorer = SubsetScorer(problem.backend, problem.features, problem.labels, splits, _SHRINKAGE)

    def fitness(masks: Masks) -> NDArray[np.float64]:
        accuracy, margin = scorer.score(masks[:, problem.owners])
        return np.asarray(accuracy + _MARGIN_WEIGHT * margin - settings.penalty * masks.sum(axis=1))

    effort = {"population": settings.population, "generations": settings.generations}
    found = []
    for budget in budgets(min(settings.budget, genes)):
        found.append(evolve(fitness, genes, budget, seed=settings.seed, **effort))
        mask = max(found, key=lambda one: one.fitness).mask  # A smaller budget's search may have done better.
        yield Step(np.flatnonzero(mask).tolist(), float(scorer.score(mask[None, problem.owners]).accuracy[0]))


def rough(problem: Problem, settings: ChannelSettings) -> Iterator[Step]:
    """The greedy reduct as it grows. A channel is stood for by its most telling feature."""
    searched, _ = problem.nested.outer
    rows, labels = problem.features[searched], problem.labels[searched]
    # Each class counts the same in the bins' edges, or a long rest would take most of the bins.
    weights = 1 / np.bincount(labels)[labels]
    shares = np.arange(1, settings.bins) / settings.bins
    edges = np.quantile(rows, shares, axis=0, weights=weights, method="inverted_cdf")
    values = np.asarray(np.sum(rows > edges[:, None], axis=0, dtype=np.uint8))
    table = Table(problem.backend, values, labels)
    ranked = np.lexsort((table.with_each(table.partition([])).round(9), problem.owners))
    best = ranked[np.unique(problem.owners[ranked], return_index=True)[1]]
    reduct = Table(problem.backend, values[:, best], labels).reduce(settings.budget)
    for size in budgets(len(reduct.attributes))[:-1]:
        yield Step(sorted(reduct.added[:size]), reduct.entropies[size])
    if reduct.attributes:
        yield Step(sorted(reduct.attributes), reduct.entropies[-1])
