"""Makes up the combined movements that weren't taught, from the signal of single ones.

Two sets of muscles at work add their signals. But a person who combines movements shares muscles between
them, so the covariance of the real thing lies between the sum of the two and their geometric mean. How hard
each part is made, and what each electrode hears of it, vary too.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.models.model import Blueprint
from nervelane.pipelines.recipes.joints import AND, class_of
from nervelane.pipelines.recipes.recipe import Recipe, classifiers, is_combination
from nervelane.pipelines.recordings.recording import Recording, changes
from nervelane.pipelines.stages.linear import Lda, Logistic
from nervelane.pipelines.stages.networks import Elm, Mlp
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.training.training_set import LEAST_WINDOWS, Mask, TrainingSet

_MIXTURES, _MOST_MIXTURES = 48, 1000
_WINDOWS_LONG = 3
_GAIN = 0.8
_EFFORT, _CHANNEL = 0.25, 0.15
"""Standard deviations of log amplitude."""
_POWERS = (0.3, 0.7)
"""Of the covariances' power mean. 1 would be their sum, and 0 their geometric mean."""
_MOST_COLOURED_CHANNELS = 64
_DOUBT = 12.0
"""In log odds."""

Floats = NDArray[np.float64]


class _Part(NamedTuple):
    segment: int
    start: int
    matrix: Floats
    """(channels, channels), or one gain for each."""


def respelt(recipe: Recipe, recordings: Sequence[Recording]) -> Sequence[Recording]:
    """With each combination's label as a model of this recipe spells it, whatever the order of its parts."""
    if not (joints := recipe.joints):
        return recordings
    return [
        dataclasses.replace(
            each, trials=tuple(t._replace(label=class_of(joints, t.label) or t.label) for t in each.trials)
        )
        for each in recordings
    ]


def untaught(data: TrainingSet, among: Mask) -> list[int]:
    """The classes that are combinations, and that the windows `among` these lack."""
    recipe, classes = data.blueprint.recipe, data.blueprint.classes
    counts = np.bincount(data.labels[among], minlength=len(classes))
    return [n for n, name in enumerate(classes) if is_combination(recipe, name) and counts[n] < LEAST_WINDOWS]


def with_combinations(
    data: TrainingSet, trunk: TrainingSignal, among: Mask
) -> tuple[TrainingSet, TrainingSignal]:
    """Adds windows of each combination that those `among` these lack, made from them alone.

    `trunk` is the data's signal after the recipe's own signal stages, and gets the same.
    """
    classes, layout = data.blueprint.classes, trunk.layout
    if not (lacking := untaught(data, among)):
        return data, trunk
    reach, random = -(-layout.window // layout.hop), np.random.default_rng(trunk.seed)
    singles = {part for number in lacking for part in classes[number].split(AND)}
    runs = {name: _runs(data, among & (data.labels == classes.index(name))) for name in singles}
    # All mixtures are as long, in hops: a few windows, unless the trials are shorter.
    hops = min(_WINDOWS_LONG * reach, *(int(np.median(own[:, 2])) + reach - 1 for own in runs.values()))
    length, each = hops * layout.hop, max(min(_MIXTURES, _MOST_MIXTURES // len(lacking)), 4)
    spreads = {name: _covariance(trunk, own, reach) for name, own in runs.items()}

    def mixture(names: list[str]) -> list[_Part]:
        places = []
        for own in (runs[name][runs[name][:, 2] + reach > hops] for name in names):
            segment, first, count = own[random.integers(len(own))]
            places.append((segment, (first + 1 - reach + random.integers(count + reach - hops)) * layout.hop))
        matrices = _matrices([spreads[name] for name in names], random)
        return [_Part(*place, matrix * data.used) for place, matrix in zip(places, matrices, strict=True)]

    plans = [[mixture(classes[number].split(AND)) for _ in range(each)] for number in lacking]
    ends = (np.arange(each)[:, None] * hops + np.arange(reach - 1, hops)).ravel()

    def extended(signal: TrainingSignal) -> TrainingSignal:
        made = [np.concatenate([_mixed(signal, parts, length) for parts in plan]) for plan in plans]
        return dataclasses.replace(
            signal,
            segments=[*signal.segments, *made],
            hops=[*signal.hops, *[ends] * len(lacking)],
            labels=[*(signal.labels or ()), *(np.full(len(ends), number) for number in lacking)],
        )

    trials = np.arange(len(lacking) * each)
    before = sum(len(segment) // layout.hop for segment in data.signal.segments)
    added = {"labels": np.repeat(lacking, len(ends))}
    added["trials"] = len(data.spans) + np.repeat(trials, hops - reach + 1)
    added["spans"] = before + hops * np.c_[trials, trials + 1]
    added |= dict.fromkeys(("repetitions", "runs", "samples"), np.zeros_like(added["labels"]))
    grown = dataclasses.replace(
        data,
        signal=extended(data.signal),
        sound=None if data.sound is None else np.r_[data.sound, np.ones(len(trials) * hops, bool)],
        **{name: np.concatenate([getattr(data, name), own]) for name, own in added.items()},  # type: ignore[arg-type]
    )
    return grown, extended(trunk)


def with_doubt(
    blueprint: Blueprint, learned: Mapping[str, Learned], made_up: list[int]
) -> dict[str, Learned]:
    """The classifiers that end in a softmax, with these classes the less likely, the more others were taught.

    A wearer who has taught most combinations has likely left out those that they don't make.
    """
    count = sum(is_combination(blueprint.recipe, name) for name in blueprint.classes)
    doubt = _DOUBT * (1 - len(made_up) / count) ** 2 * np.isin(range(len(blueprint.classes)), made_up)
    return {
        key: {**learned[key], "bias": learned[key]["bias"] - doubt}
        for key, member in classifiers(blueprint.recipe)
        if isinstance(member, Lda | Logistic | Mlp | Elm)
    }


def _runs(data: TrainingSet, among: Mask) -> NDArray[np.int64]:
    """(runs, 3): the segment, the first hop and the count of each run of consecutive windows."""
    found = []
    for segment, (hops, own) in enumerate(zip(data.signal.hops, data.signal.by_segment(among), strict=True)):
        if len(hops := hops[own]):
            edges = (0, *changes(hops - np.arange(len(hops))), len(hops))
            found += [(segment, hops[start], stop - start) for start, stop in pairwise(edges)]
    return np.array(found)


def _covariance(signal: TrainingSignal, runs: NDArray[np.int64], reach: int) -> Floats:
    hop = signal.layout.hop
    pieces = [
        signal.segments[n][(first + 1 - reach) * hop : (first + count) * hop] for n, first, count in runs
    ]
    found = np.atleast_2d(np.cov(np.concatenate(pieces).T))
    return np.asarray(found + 1e-6 * np.trace(found) / len(found) * np.eye(len(found)))


def _matrices(covariances: list[Floats], random: np.random.Generator) -> list[Floats]:
    channels = len(covariances[0])
    efforts = np.exp(_EFFORT * random.standard_normal(len(covariances)))
    gains = _GAIN * efforts[:, None] * np.exp(_CHANNEL * random.standard_normal((len(efforts), channels)))
    if channels > _MOST_COLOURED_CHANNELS:
        return list(gains)
    parts, power = efforts[:, None, None] ** 2 * np.array(covariances), random.uniform(*_POWERS)
    whole, wanted = parts.sum(axis=0), _raised(_raised(parts, power).mean(axis=0), 1 / power)
    colouring = _raised(whole, -0.5) @ _raised(wanted * np.trace(whole) / np.trace(wanted), 0.5)
    return [own[:, None] * colouring for own in gains]


def _raised(matrices: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray((vectors * np.maximum(values, 1e-300)[..., None, :] ** power) @ vectors.mT)


def _mixed(signal: TrainingSignal, parts: list[_Part], length: int) -> NDArray[np.float32]:
    total = np.zeros((length, len(signal.layout.channels)), np.float32)
    for segment, start, matrix in parts:
        piece = signal.segments[segment][start : start + length]
        piece = piece - piece.mean(axis=0)
        total += piece @ matrix if matrix.ndim == 2 else piece * matrix
    return total
