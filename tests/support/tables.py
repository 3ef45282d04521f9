"""Seeded rows for the learners, and a plain walk through trees."""

import numpy as np


def table(rows, width, classes, seed=0, levels=None):
    """Features, labels that follow them, and uneven weights. `levels` limits a feature's values."""
    random, same_rule = np.random.default_rng(seed), np.random.default_rng(99)
    features = random.standard_normal((rows, width))
    if levels:
        features = random.integers(levels, size=(rows, width)) * (4 / levels) - 2
    margins = features[:, :4] @ same_rule.standard_normal((min(width, 4), classes))
    labels = (margins + 0.3 * random.standard_normal(margins.shape)).argmax(axis=1)
    labels[:classes] = np.arange(classes)
    return features.astype(np.float32), labels, random.uniform(0.5, 2, rows).astype(np.float32).astype(float)


def curves(features, outputs):
    """Values that follow the features, and differ in every row."""
    waves = np.sin(features[:, :3].astype(float) @ np.random.default_rng(98).standard_normal((3, outputs)))
    return waves + 0.1 * np.random.default_rng(97).standard_normal(waves.shape)


def paths(trees, features):
    """For each tree: the place of the leaf that each row reaches, that leaf's values, and its depth."""
    for root in trees.roots:
        links, places, depths = (
            np.full(len(features), root),
            np.zeros(len(features), int),
            np.zeros(len(features)),
        )
        while len(walking := np.flatnonzero(links >= 0)):
            at = links[walking]
            side = (features[walking, trees.feature[at]] > trees.threshold[at]).astype(int)
            links[walking], places[walking] = trees.children[at, side], 2 * at + side
            depths[walking] += 1
        yield places, trees.leaves[~links], depths


def mean_leaf(trees, features):
    return np.mean([values for _, values, _ in paths(trees, features)], axis=0)
