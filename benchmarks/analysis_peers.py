"""The peers of `benchmarks.analysis` that aren't one call into a library."""

import functools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_problem = None


def hold_problem(*problem):
    """Starts a process of the genetic search's pool."""
    from threadpoolctl import threadpool_limits

    global _problem
    _problem = problem
    lda_accuracy([True] + [False] * (problem[-1] - 1))
    threadpool_limits(1)


def lda_accuracy(mask):
    """The cross-validated balanced accuracy of scikit-learn's LDA on some channels."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.preprocessing import StandardScaler

    features, labels, splits, shrinkage, channels = _problem
    chosen = features[:, np.tile(mask, features.shape[1] // channels)]
    priors = np.full(labels.max() + 1, 1 / (labels.max() + 1))
    predicted = np.empty_like(labels)
    for train, test in splits:
        scaler = StandardScaler().fit(chosen[train])
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage, priors=priors)
        lda.fit(scaler.transform(chosen[train]), labels[train])
        predicted[test] = lda.predict(scaler.transform(chosen[test]))
    return balanced_accuracy_score(labels, predicted)


def deap_search(pool, channels, budget, population, evaluations):
    """The best mask and its fitness, from our search's operators and as many distinct evaluations."""
    from deap import algorithms, base, tools

    class Fitness(base.Fitness):
        weights = (1.0,)

    class Mask(list):
        def __init__(self, genes):
            super().__init__(genes)
            self.fitness = Fitness()

    def repaired(mask):
        genes = [gene for gene in range(channels) if mask[gene]] or [random.randrange(channels)]
        kept = random.sample(genes, min(len(genes), budget))
        return Mask(gene in kept for gene in range(channels))

    random.seed(0)
    toolbox = base.Toolbox()
    toolbox.register("clone", Mask)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / channels)
    masks, seen = [repaired([True] * channels) for _ in range(population)], {}
    while True:
        new = list(dict.fromkeys(tuple(mask) for mask in masks if tuple(mask) not in seen))
        new = new[: evaluations - len(seen)]
        seen.update(zip(new, pool.map(lda_accuracy, new, chunksize=1), strict=True))
        if len(seen) == evaluations:
            return max(seen.items(), key=lambda item: item[1])
        for mask in masks:
            mask.fitness.values = (seen[tuple(mask)],)
        children = algorithms.varAnd(tools.selTournament(masks, population - 2, 3), toolbox, 1, 1)
        masks = [*tools.selBest(masks, 2), *map(repaired, children)]


def numpy_reduct(columns, labels, bins, threads):
    """The same greedy reduct, with one NumPy sort for each candidate. `columns` is (attributes, rows)."""
    rows, classes = len(labels), int(labels.max()) + 1
    labels = labels.astype(np.uint32)
    logs = np.arange(rows + 1) * np.log2(np.maximum(np.arange(rows + 1), 1)) / rows

    def rough(ordered):
        return logs[np.diff(np.flatnonzero(ordered[1:] != ordered[:-1]), prepend=-1, append=rows - 1)].sum()

    def entropy(blocks):
        keys = blocks * np.uint32(classes) + labels
        keys.sort()
        return rough(keys // np.uint32(classes)) - rough(keys)

    def refined(blocks, attribute):
        keys = blocks * np.uint32(bins) + columns[attribute]
        occurs = np.zeros(int(keys.max()) + 1, np.uint32)
        occurs[keys] = 1
        return (occurs.cumsum(dtype=np.uint32) - 1)[keys]

    whole = blocks = np.zeros(rows, np.uint32)
    for attribute in range(len(columns)):
        if (floor := entropy(blocks := refined(blocks, attribute))) == 0:
            break
    added, blocks, reached = [], whole, entropy(whole)
    with ThreadPoolExecutor(threads) as pool:
        while reached > floor + 1e-9:
            shifted = blocks * np.uint32(bins)
            candidates = np.array(list(pool.map(lambda column, to=shifted: entropy(to + column), columns)))
            candidates[added] = np.inf
            added.append(int(np.argmax(candidates <= candidates.min() + 1e-9)))
            blocks, reached = refined(blocks, added[-1]), candidates[added[-1]]
    kept = added
    for attribute in added[:-1]:
        others = [other for other in kept if other != attribute]
        if entropy(functools.reduce(refined, others, whole)) <= reached + 1e-9:
            kept = others
    return kept
