"""Fits a model again: to new windows, and to the remembered ones as the electrodes would hear them now."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.adaptation.alignment import Alignment, Classes, Floats
from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.models.memory import EXAMPLES_KEY, MEMORY_KEY, Snippets, evenly
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.networks import frozen_keys
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.imported import FixedClassifier, FixedRegressor
from nervelane.pipelines.training.levels import class_means, levels_of
from nervelane.pipelines.training.members import answer, fit_classifiers
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import Mask, TrainingSet

_RING_CHANNELS = range(4, 17)
_OLD_WINDOWS = 150
_MOST_NEW_WINDOWS = 1000
_MOST_IMBALANCE = 3
_ALIGNED_WINDOWS = 30
_MOST_SUSPECTS = 8
_TRADE_MARGIN = 15.0
_CLASS_MOVE = 0.5  # One repetition and the old days have an equal say in how a gesture is made now.


class Retrained(NamedTuple):
    """A new fit."""

    learned: dict[str, Learned]
    alignment: Alignment
    snippets: Snippets
    """The remembered ones, moved."""


def check_trainable(model: Model) -> None:
    """Raise `TrainingError` for a model of another library's."""
    if any(
        isinstance(member, FixedClassifier | FixedRegressor) for _, member in recipes.members(model.recipe)
    ):
        raise TrainingError(
            "An imported model can't be trained here, so it can't be adapted. Run `nervelane "
            "export-features` on the new recording, train in its own library, and import the result."
        )


def check_remembers(model: Model) -> None:
    """Raise `TrainingError` unless the model can be fitted again from what it holds."""
    check_trainable(model)
    if not (model.learned[MEMORY_KEY] or model.learned[EXAMPLES_KEY] or model.recipe.regressors):
        raise TrainingError(
            "The model remembers nothing of its training. Only a classifier of one signal's sliding windows "
            "does, if they are small enough to keep, and not its copy for sharing. "
            "Run `nervelane train` on the old and the new recordings together."
        )


def is_ring(model: Model) -> bool:
    """Whether the channels may be those of an armband, in their order around the arm."""
    is_whole = model.recipe.channels is None and len(model.channels) in _RING_CHANNELS
    is_mixed = any(stage.mixes_channels for _, stage in recipes.trunk(model.recipe))
    return is_whole and not is_mixed and not looks_like_eeg(model.channels)


class Retrainer:
    """The recipe's own signal stages, such as ICA, stay as they are: the snippets have been through them."""

    def __init__(self, model: Model, raw: TrainingSet) -> None:
        self.model, trunk, signal = model, recipes.trunk(model.recipe), raw.signal
        self._kept = {key: model.learned[key] for key, _ in trunk}
        for key, stage in trunk:
            signal = signal.after(stage, model.learned[key])
        behind = raw.blueprint.model_copy(update={"recipe": model.recipe.model_copy(update={"signal": ()})})
        self.data = dataclasses.replace(raw, blueprint=behind, signal=signal)
        """The new recordings after those stages, for the rest of the recipe."""
        self.levels = levels_of(signal)
        """(windows, channels)"""
        self.snippets = snippets = Snippets.of(model.learned[MEMORY_KEY])
        self.classes = Classes(
            class_means(levels_of(snippets.as_signal(signal)), snippets.owners, len(snippets.labels)),
            snippets.labels.astype(np.int64),
            None if model.rest is None else model.classes.index(model.rest),
        )
        self._mixed = any(stage.mixes_channels for _, stage in trunk)
        self.ring = is_ring(model)

    def fit(self, labels: NDArray[np.int64], *, guards: bool) -> Retrained:
        """`labels` has a class for each of the data's windows, or -1 to leave it out.

        The `guards` are the rest gate and the speed. The caller must fit the quality limits.
        """
        counts = np.bincount(labels[labels >= 0], minlength=self.classes.count)
        is_single = [not recipes.is_combination(self.model.recipe, name) for name in self.model.classes]
        alignment, gestures = self.classes.unmoved(), self.classes.gestures & is_single
        # Rest says little about the gains, and one gesture can't tell them from effort.
        if np.count_nonzero(counts[gestures]) >= max(gestures.sum() / 2, 2):
            rows = evenly(labels, _ALIGNED_WINDOWS) & (labels >= 0)
            alignment = self.classes.align(self.levels[rows], labels[rows], ring=self.ring)
        own = _CLASS_MOVE * (counts[:, None] > 0) * (alignment.found - alignment.expected)
        snippets = self.moved(alignment, own)
        most = min(_MOST_IMBALANCE * int(np.median(counts[counts > 0])), _MOST_NEW_WINDOWS)
        pool = self.pooled(snippets, labels, evenly(labels, most) & (labels >= 0))
        fitter = Fitter(
            pool,
            learned={key: self.model.learned[key] for key in (QUALITY_KEY, *frozen_keys(self.model.recipe))},
        )
        if guards:
            fitter.guards()
        signal = pool.signal
        examples = Examples(
            fitter.features(), pool.labels, self.classes.count, signal.backend, signal.seed, signal.rest
        )
        learned = self._kept | fitter.learned | fit_classifiers(self.model.recipe, examples)
        return Retrained(learned, alignment, snippets)

    def traded_classes(self, labels: NDArray[np.int64]) -> list[int]:
        """Those that fit the remembered levels far better under each other's names, however the armband sits.

        A fit learns mixed-up gestures as well as right ones, so its own accuracy can't show this.
        """
        rows = evenly(labels, _ALIGNED_WINDOWS)
        levels, labels, names = self.levels[rows], labels[rows], np.arange(self.classes.count)
        fit = self.classes.align(levels, labels, ring=self.ring)
        for _ in range(len(names)):
            # With many classes, only those that fit worst are tried.
            worst = np.argsort(-np.bincount(names[labels], fit.costs[np.arange(len(labels)), names[labels]]))
            tried = [
                np.select([names == a, names == b], [b, a], names)
                for a, b in itertools.combinations(worst[:_MOST_SUSPECTS], 2)
            ]
            fits = [self.classes.align(levels, each[labels], ring=self.ring) for each in tried]
            best = min(range(len(fits)), key=lambda number: fits[number].misfit, default=None)
            if best is None or fits[best].misfit > fit.misfit - _TRADE_MARGIN:
                break
            fit, names = fits[best], tried[best]
        return [number for number, name in enumerate(names) if name != number]

    def moved(self, alignment: Alignment, further: Floats | float = 0.0) -> Snippets:
        """The snippets as the electrodes would hear them now."""
        changes = alignment.expected - alignment.turned + further
        if self._mixed:  # Unequal gains would put signal into the directions that a stage has emptied.
            changes = changes.mean(axis=1, keepdims=True)
        return self.snippets.moved(alignment.turn.sources(len(self.model.channels)), np.exp(changes / 2))

    def pooled(self, snippets: Snippets, labels: NDArray[np.int64], among: Mask) -> TrainingSet:
        """Windows of the snippets, and after them the new ones `among` these."""
        new, old = only(self.data, labels, among), snippets.as_signal(self.data.signal)
        kept = evenly(snippets.labels[snippets.owners], _OLD_WINDOWS)
        owners = snippets.owners[kept]
        joined = np.r_[snippets.labels[owners], new.labels]
        hops = [old.hops[0][kept], *new.signal.hops]
        signal = dataclasses.replace(old, segments=[*old.segments, *new.signal.segments], hops=hops)
        signal = dataclasses.replace(signal, labels=signal.by_segment(joined))
        trials, none = np.r_[owners, new.trials + len(snippets.labels)], np.zeros_like(joined)
        return dataclasses.replace(
            new, signal=signal, labels=joined, trials=trials, repetitions=none, runs=none
        )

    def predict(self, learned: dict[str, Learned], among: Mask) -> NDArray[np.int64]:
        """What the classifiers of a fit make of these new windows."""
        data = only(self.data, self.data.labels, among)
        rows, backend = Fitter(data, learned=learned).features(), data.signal.backend
        scores = answer(self.model.recipe, learned, rows, self.classes.count, backend)
        return np.asarray(scores.argmax(axis=1))


def trials_of(data: TrainingSet, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The data's trials, split where these labels change."""
    return np.cumsum((np.diff(labels, prepend=-2) != 0) | (np.diff(data.trials, prepend=-1) != 0))


def only(data: TrainingSet, labels: NDArray[np.int64], among: Mask) -> TrainingSet:
    """The data with these labels, and only the windows `among` these."""
    signal = dataclasses.replace(data.signal, labels=None).among(among)
    return dataclasses.replace(
        data,
        signal=dataclasses.replace(signal, labels=signal.by_segment(labels[among])),
        labels=labels[among],
        trials=trials_of(data, labels)[among],
        repetitions=data.repetitions[among],
        runs=data.runs[among],
        sound=None,
    )
