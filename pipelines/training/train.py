"""Fits a recipe to recordings."""

import copy
import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.models.memory import EXAMPLES_KEY, MEMORY_KEY
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY, mark, trial_spans
from nervelane.pipelines.models.weighing import WEIGHING_KEY
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import with_joints
from nervelane.pipelines.recipes.networks import window_path
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, Span, check_several
from nervelane.pipelines.stages.base import ChannelStage, Examples, FeatureStage, SignalStage
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.training.background import read_spans, seconds_of, spans_of
from nervelane.pipelines.training.baseline import fit_baseline
from nervelane.pipelines.training.blueprint import make_blueprint, needs_no_examples
from nervelane.pipelines.training.combinations import respelt, untaught, with_combinations, with_doubt
from nervelane.pipelines.training.efforts import with_controls
from nervelane.pipelines.training.gate import fit_gate
from nervelane.pipelines.training.marked import with_stimulus_labels
from nervelane.pipelines.training.members import answer, fit_classifiers, fit_regressors
from nervelane.pipelines.training.networks import network_rows
from nervelane.pipelines.training.quality import fit_limits
from nervelane.pipelines.training.remembering import kept_examples, kept_rows, remember
from nervelane.pipelines.training.stimuli import learns_from
from nervelane.pipelines.training.targets import as_shares, with_cued_targets
from nervelane.pipelines.training.thinning import within_budget
from nervelane.pipelines.training.training_set import LEAST_WINDOWS, Mask, TrainingSet, gather
from nervelane.pipelines.training.units import fit_units
from nervelane.pipelines.training.weighing import fit_weighing, weighing_at_large, weighing_folds


def train(
    recipe: Recipe | str,
    recordings: Sequence[Recording],
    *,
    classes: Sequence[str] | None = None,
    rest: str | None = None,
    settle_s: float = 0.0,
    seed: int = 0,
    backend: str = "auto",
    progress: Progress | None = None,
    background: Sequence[Recording] = (),
    joints: Mapping[str, Sequence[str]] | None = None,
    combinations: Sequence[str] | None = None,
) -> Model:
    """Train a model. `recipe` may be a preset's name or a path.

    `background` is everyday activity, which must command nothing. `classes` defaults to every label, and
    `rest` to the class named rest. `settle_s` leaves out windows that start less than this long after a
    change of label. `joints` and `combinations` take the place of the recipe's own.
    """
    if progress:
        progress(0.0, "reading")
    options: dict[str, Any] = {"classes": classes, "rest": rest, "settle_s": settle_s, "seed": seed}
    recordings = prepared(recipe := with_joints(recipe, joints, combinations), recordings)
    if recipes.is_unlabelled(recipe):
        if settle_s or background:
            raise TrainingError("--settle and --background have no effect without labels. Leave them out.")
        fit = fit_units if recipes.gives_rates(recipe) else fit_baseline
        return fit(make_blueprint(recipe, recordings, classes, rest), recordings, seed, backend, progress)
    data = gather(recipe, recordings, **options, backend=backend, for_model=True, with_controls=True)
    blueprint = data.blueprint
    is_untaught = needs_no_examples(blueprint.recipe, blueprint.rest) and bool(blueprint.classes)
    taught = () if is_untaught and not learns_from(recipe, recordings, blueprint.classes) else data.origins
    spans = spans_of(recordings if blueprint.recipe.rest_gate else (), background)
    marks = {PROVENANCE_KEY: mark(blueprint.input, [*trial_spans(recordings, taught), *spans])}
    return Fitter(data, background=spans, learned=marks, progress=progress).model(adaptable=True)


def prepared(recipe: Recipe, recordings: Sequence[Recording]) -> Sequence[Recording]:
    """The recordings with what their labels mean to this recipe: stimuli, combinations or targets."""
    check_several(recordings)
    if recipes.is_unlabelled(recipe):
        return recordings
    recordings = [with_stimulus_labels(recipe, recording) for recording in recordings]
    return [*map(with_cued_targets, recordings)] if recipe.regressors else respelt(recipe, recordings)


class Fitter:
    """Fits the stages in order, each to what the earlier ones give.

    No fit sees a sample of the trials of the windows in `held_out`. A stage in `learned` stays as it is.
    """

    def __init__(
        self,
        data: TrainingSet,
        held_out: Mask | None = None,
        *,
        background: Sequence[Span] = (),
        learned: Mapping[str, Learned] | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._data, self._recipe = data, data.blueprint.recipe
        self._held_out = np.zeros(len(data.labels), bool) if held_out is None else held_out
        self._progress = progress or silent
        self._steps, self._begun = len(list(recipes.stages(self._recipe))), 0
        self._background = read_spans(data.blueprint, background, data.signal)
        if self._background:
            self._background.silence(~data.used)
        self.learned = dict(learned or {})
        self._uncentred: NDArray[np.float32] | None = None
        """The features as the model will see a new recording, where each had a centre of its own."""
        self.training = data.clear_of(self._held_out) if self._held_out.any() else ~self._held_out
        """The windows to learn from."""

    def model(self, *, adaptable: bool = False) -> Model:
        """Fit everything. An `adaptable` model remembers a sample of all windows, held out or not."""
        with self._data.signal.backend.batch():
            made_up = untaught(self._data, self.training)
            if made_up:
                self._add_combinations()
            data = self._data
            self.guards()
            few = self._thinned()
            examples = few.members(features := few.features())
            if self._recipe.selects:
                self.learned[WEIGHING_KEY] = self.weighing(features)
            if made_up:
                self.learned |= with_doubt(data.blueprint, self.learned, made_up)
            keeps_rows = recipes.keeps_rows(self._recipe) and not data.scarce_classes(self.training)
            if adaptable and examples is not None and (self._recipe.brief or keeps_rows):
                self.learned[EXAMPLES_KEY] = kept_examples(examples)
            if adaptable and (values := few._data.values) is not None and self._recipe.regressors:
                self.learned[EXAMPLES_KEY] = kept_rows(features, as_shares(values, data.blueprint.controls))
            del examples, features  # What follows needs their memory.
            if adaptable and recipes.is_plain(self._recipe) and not data.scarce_classes(self.training):
                self.learned[MEMORY_KEY] = remember(data, self.trunk, self.learned)
        self._progress(1.0, "done")
        return Model(data.blueprint, self.learned)

    def _thinned(self) -> "Fitter":
        """This fitter, or one that shares what it learns and has fewer windows, if theirs are too many."""
        if (kept := within_budget(self._data, self.training)) is None:
            return self
        few = copy.copy(self)
        few._data, few._held_out, few.training = (
            self._data.only(kept),
            self._held_out[kept],
            self.training[kept],
        )
        few.trunk = dataclasses.replace(
            self.trunk, hops=few._data.signal.hops, labels=few._data.signal.labels
        )
        return few

    def guards(self) -> None:
        """Fit what works beside the features: the limits of signal quality, the speed and the rest gate."""
        data = self._data
        self._fit_limits()
        if speed := self._recipe.speed:
            learned = self._fit(self.trunk, recipes.SPEED_KEY, speed)
            if self._recipe.joints or data.values is not None:
                amplitudes = speed.amplitudes(self.trunk)
                self.learned[recipes.SPEED_KEY] = with_controls(learned, data, amplitudes, self.training)
        if gate := self._recipe.rest_gate:
            signal = self.trunk
            self._announce("rest gate")
            self.learned[recipes.GATE_KEY] = fit_gate(gate, data, signal, self.training)
            self.add_background()

    def add_background(self) -> None:
        """Teach the background, if there is any, to the rest gate, which is fitted."""
        if self._background and (gate := self._recipe.rest_gate):
            signal, learned = self._after_trunk(self._background), self.learned[recipes.GATE_KEY]
            rows, rest = gate.signatures(learned, signal), signal.rest if self._recipe.classifiers else 0
            self.learned[recipes.GATE_KEY] = gate.with_background(learned, rows, seconds_of(signal), rest)

    def features(self) -> NDArray[np.float32]:
        """Fit the signal and feature stages. Returns (windows, width), with the held-out windows."""
        data, centres = self._data, self._centres()
        parts = recipes.feature_parts(self._recipe, data.signal.layout) if centres else []
        moved = [
            (p, self.signal_of(p.path, self.trunk))
            for p in parts
            if p.is_recentred and p.key not in self.learned
        ]
        for part, signal in moved:
            self._announce(part.stage.stage)
            self.learned[part.key] = part.stage.fit(
                signal.among(np.any([centre for _, centre in centres], axis=0))
            )
        rows = self._features_of(self.trunk)
        self._uncentred = rows.copy() if moved and len(centres) > 1 else None
        for (part, signal), (own, centre) in itertools.product(moved, centres if len(centres) > 1 else ()):
            rows[own, part.columns] = signal.among(own).features(
                part.stage, part.stage.fit(signal.among(centre))
            )
        return rows

    def _centres(self) -> list[tuple[Mask, Mask]]:
        """Each run's training windows, and those that are its centre: its rest, or else all.

        There are none if a run lacks those, since its centre would then be one of the classes.
        """
        data, rest, centres = self._data, self._data.signal.rest, []
        for run in np.unique(data.runs[self.training]) if recipes.recentres(self._recipe) else ():
            own = self.training & (data.runs == run)
            centre = own if rest is None else own & (data.labels == rest)
            if data.scarce_classes(own) if rest is None else centre.sum() < LEAST_WINDOWS:
                return []
            centres.append((own, centre))
        return centres

    def background_features(self) -> NDArray[np.float32] | None:
        """The same of the background, if any, once the stages are fitted."""
        return None if self._background is None else self._features_of(self._after_trunk(self._background))

    def members(self, features: NDArray[np.float32]) -> Examples | None:
        """Fit the classifiers or the regressors to the training windows among all of `features`.

        Returns what the classifiers learned from. Those of brief gestures learn the background as rest.
        """
        data, signal = self._data, self._data.signal
        used = slice(None) if self.training.all() else self.training  # A slice spares a copy.
        rows, labels, backend, seed = features[used], data.labels[used], signal.backend, signal.seed
        if data.values is not None and self._recipe.regressors:
            shares = as_shares(data.values[used], data.blueprint.controls)
            self.learned |= fit_regressors(self._recipe, rows, shares, backend, seed, self._announce)
            return None
        if self._recipe.brief and (others := self.background_features()) is not None:
            rows, labels = np.r_[rows, others], np.r_[labels, np.full(len(others), signal.rest)]
        examples = Examples(rows, labels, len(signal.classes), backend, seed, signal.rest)
        self.learned |= fit_classifiers(self._recipe, examples, self._announce)
        return examples

    def weighing(self, features: NDArray[np.float32]) -> Learned:
        """What the answers are worth as evidence, or nothing if too few trials can be held out to tell."""
        answers = self.held_out_answers(features)
        data, known = self._data, self.training
        signal, recipe = data.signal, self._recipe
        if answers is None and needs_no_examples(recipe, data.blueprint.rest) and not recipe.epochs:
            rows = self._features_of(data.without(self._held_out, self.trunk).with_every_window())
            return weighing_at_large(
                answer(recipe, self.learned, rows, len(signal.classes), signal.backend), signal.layout
            )
        if answers is None:
            return {}
        return fit_weighing(
            answers[known], data.labels[known], data.trials[known], signal.rest, signal.layout
        )

    def held_out_answers(self, features: NDArray[np.float32]) -> NDArray[np.float32] | None:
        """(windows, classes): for each training window, the answer of a fit that never saw its trial.

        `features` are the fitted stages' own. Those of a stage that doesn't see the labels are used again.
        """
        data, recipe, classes = self._data, self._recipe, len(self._data.signal.classes)
        folds = np.full(len(data.labels), -1)
        folds[self.training] = weighing_folds(
            *(each[self.training] for each in (data.labels, data.trials, data.runs))
        )
        if recipe.networks or data.scarce_classes(self.training):
            return None
        parts = [Fitter(data, self._held_out | (folds == fold)) for fold in range(folds.max() + 1)]
        if any(data.scarce_classes(part.training) for part in parts):
            return None
        in_row = recipes.feature_parts(recipe, data.signal.layout)
        taught = [each for each in in_row if each.stage.sees_labels]
        centred = [each for each in in_row if each.is_recentred]
        signals = [self.signal_of(each.path, self.trunk) for each in taught]
        answers = np.zeros((len(folds), classes), np.float32)
        for fold, part in enumerate(parts):
            rows = features.copy()
            for (_, key, stage, columns), signal in zip(taught, signals, strict=True):
                rows[:, columns] = part._features(signal, key, stage)
            part.members(rows)
            if self._uncentred is not None:
                for each in centred:
                    rows[:, each.columns] = self._uncentred[:, each.columns]
            answers[folds == fold] = answer(
                recipe, part.learned, rows[folds == fold], classes, data.signal.backend
            )
        return answers

    @functools.cached_property
    def trunk(self) -> TrainingSignal:
        """The data's signal after the recipe's own signal stages."""
        return self._after_trunk(self._data.signal)

    def _add_combinations(self) -> None:
        self._fit_limits()
        self._data, self.trunk = with_combinations(self._data, self.trunk, self.training)
        added = np.ones(len(self._data.labels) - len(self.training), bool)
        self.training, self._held_out = np.r_[self.training, added], np.r_[self._held_out, ~added]

    def _fit_limits(self) -> None:
        if QUALITY_KEY not in self.learned:
            limits = fit_limits(self._data.in_trials(self._held_out), self._data.used)
            self.learned[QUALITY_KEY] = {"limits": limits, "used": self._data.used}

    def _after_trunk(self, signal: TrainingSignal) -> TrainingSignal:
        return functools.reduce(self._pass_signal, recipes.trunk(self._recipe), signal)

    def signal_of(self, path: recipes.Path, trunk: TrainingSignal) -> TrainingSignal:
        """What the path's features read."""
        return functools.reduce(self._pass_signal, path.signal, trunk.tapped(path.tap(trunk.layout)))

    def _features_of(self, trunk: TrainingSignal) -> NDArray[np.float32]:
        """With the columns of any networks after them."""
        columns, path = [self._plain_features(trunk)], window_path(self._recipe)
        for key, stage in recipes.networks(self._recipe):
            windows = path and stage.reads_windows and functools.partial(self._windows, path)
            columns.append(network_rows(stage, self.learned.get(key), trunk, windows or self._plain_features))
        return np.hstack(columns) if self._recipe.networks else columns[0]

    def _windows(self, path: recipes.Path, trunk: TrainingSignal) -> list[NDArray[np.float32]]:
        return self.signal_of(path, trunk).windows()

    def _plain_features(self, trunk: TrainingSignal) -> NDArray[np.float32]:
        columns = []
        for path in recipes.paths(self._recipe):
            branch = self.signal_of(path, trunk)
            columns += [self._features(branch, key, stage) for key, stage in path.features]
            del branch  # Before the next is made.
        return np.hstack(columns)

    def _announce(self, step: str) -> None:
        self._progress(self._begun / self._steps, step)
        self._begun += 1

    def _fit(self, signal: TrainingSignal, key: str, stage: ChannelStage) -> Learned:
        if key not in self.learned:
            self._announce(stage.stage)
            self.learned[key] = stage.fit(self._data.without(self._held_out, signal))
        return self.learned[key]

    def _pass_signal(self, signal: TrainingSignal, keyed: tuple[str, SignalStage]) -> TrainingSignal:
        key, stage = keyed
        return signal.after(stage, self._fit(signal, key, stage))

    def _features(self, signal: TrainingSignal, key: str, stage: FeatureStage) -> NDArray[np.float32]:
        return signal.features(stage, self._fit(signal, key, stage))
