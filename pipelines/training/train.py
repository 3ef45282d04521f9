"""Fits a recipe to recordings."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from nervelane.kernels.backend import Array, Step, get_backend
from nervelane.kernels.workspace import Workspace
from nervelane.pipelines.channels.matching import Input, match
from nervelane.pipelines.decoding.quality import fit_limits
from nervelane.pipelines.errors import TrainingError
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.settings import explain, listed
from nervelane.pipelines.stages.base import Examples, FeatureStage, Layout, Learned, SignalStage, Stage
from nervelane.pipelines.training.signal import TrainingSignal, admitted
from nervelane.pipelines.training.windows import labelled_segments

Progress = Callable[[float, str], None]
"""Gets the share of the work that is done, and what comes next."""

_LEAST_WINDOWS = 2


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
) -> Model:
    """Train a model. `recipe` may be a preset's name or a path.

    `classes` defaults to every label, and `rest` to the class named rest. `settle_s` leaves out windows that
    start less than this long after a change of label.
    """
    if not recordings:
        raise TrainingError("Training needs at least one recording.")
    if not 0 <= seed < 2**32:
        raise TrainingError(f"The seed must be from 0 to {2**32 - 1}, but is {seed}.")
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    blueprint = _blueprint(recipe, recordings, classes, rest)
    layout = recipes.lay_out(blueprint.recipe, blueprint.input.channels, blueprint.input.rate_hz)
    fitter = _Fitter(blueprint.recipe, progress or (lambda share, step: None))
    segments, hops, labels = _gather(blueprint, layout, recordings, settle_s)
    signal = TrainingSignal(get_backend(backend), layout, seed, segments, hops)
    return Model(blueprint, fitter.fit(signal, labels, len(blueprint.classes)))


def _blueprint(
    recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str] | None, rest: str | None
) -> Blueprint:
    first = recordings[0]
    present = list(dict.fromkeys(label for recording in recordings for label in recording.classes))
    if not present:
        raise TrainingError(
            f"{first.name} has no labels. Name the column that holds them with --label-column."
        )
    chosen = list(dict.fromkeys(classes or present))
    if rest is not None and rest not in chosen:
        chosen.insert(0, rest)
    if unknown := [label for label in chosen if label not in present]:
        raise TrainingError(f"The recordings have no label {listed(unknown)}. They have {listed(present)}.")
    if len(chosen) < 2:
        raise TrainingError(f"Training needs at least two classes, but there is only {chosen[0]}.")
    try:
        return Blueprint(
            recipe=recipes.adapted(recipe, len(first.channels), first.rate_hz),
            input=Input(
                channels=first.channels,
                rate_hz=first.rate_hz,
                unit=first.unit,
                recorded_channels=first.recorded_channels or len(first.channels),
            ),
            classes=tuple(chosen),
            rest=rest or next((label for label in chosen if label.strip().casefold() == "rest"), None),
        )
    except ValidationError as error:
        raise TrainingError(f"{first.name} can't be trained on. {explain(error.errors())}") from None


def _gather(
    blueprint: Blueprint, layout: Layout, recordings: Sequence[Recording], settle_s: float
) -> tuple[list[NDArray[np.float32]], list[NDArray[np.int64]], NDArray[np.int64]]:
    """The segments, the wanted hops of each, and the class of each wanted window."""
    numbers = {label: number for number, label in enumerate(blueprint.classes)}
    remove_offset = recipes.blocks_offset(blueprint.recipe)
    segments, hops, labels = [], [], []
    for recording in recordings:
        if recording.unit != blueprint.input.unit:
            raise TrainingError(
                f"{recordings[0].name} is in {blueprint.input.unit}, "
                f"but {recording.name} is in {recording.unit}. "
                "Give one unit with --unit."
            )
        route = match(blueprint.input, recording.offer, f"A model of {recordings[0].name}")
        for start, stop, trial_hops in labelled_segments(recording, layout, settle_s):
            stop -= (stop - start) % layout.hop
            if stop - start < layout.window:
                continue
            wanted = [(numbers[trial.label], found) for trial, found in trial_hops if trial.label in numbers]
            segments.append(admitted(recording.blocks(start, stop), route, remove_offset))
            hops.append(np.array([hop for _, found in wanted for hop in found], np.int64))
            labels += [number for number, found in wanted for _ in found]
    counts = np.bincount(np.array(labels, np.int64), minlength=len(numbers))
    if scarce := [label for label, count in zip(numbers, counts, strict=True) if count < _LEAST_WINDOWS]:
        raise TrainingError(
            f"There are too few whole windows of {blueprint.recipe.window_ms:g} ms for {listed(scarce)}. "
            "Record longer trials, lower --settle, or leave these out with --classes."
        )
    return segments, hops, np.array(labels, np.int64)


class _Fitter:
    """Fits the stages in order, each to what the earlier ones give."""

    def __init__(self, recipe: Recipe, progress: Progress) -> None:
        self._recipe = recipe
        self._progress = progress
        self._learned: dict[str, Learned] = {}
        self._steps = len(list(recipes.stages(recipe))) + 1
        progress(0.0, "reading")

    def fit(self, signal: TrainingSignal, labels: NDArray[np.int64], classes: int) -> dict[str, Learned]:
        self._learned[QUALITY_KEY] = {"limits": fit_limits(signal)}
        signal = functools.reduce(self._pass_signal, recipes.trunk(self._recipe), signal)
        columns = []
        for path in recipes.paths(self._recipe):
            branch = functools.reduce(self._pass_signal, path.signal, signal)
            columns += [self._features(branch, key, stage) for key, stage in path.features]
        examples = Examples(np.hstack(columns), labels, classes, signal.backend, signal.seed)
        for key, member in recipes.members(self._recipe):
            self._announce(member)
            self._learned[key] = member.fit(examples)
        self._progress(1.0, "done")
        return self._learned

    def _announce(self, stage: Stage) -> None:
        self._progress(len(self._learned) / self._steps, stage.stage)

    def _pass_signal(self, signal: TrainingSignal, keyed: tuple[str, SignalStage]) -> TrainingSignal:
        key, stage = keyed
        self._announce(stage)
        learned = self._learned[key] = stage.fit(signal)
        return signal.through(
            lambda space, source, target: stage.bind(space, signal.layout, learned, source, target)
        )

    def _features(self, signal: TrainingSignal, key: str, stage: FeatureStage) -> NDArray[np.float32]:
        self._announce(stage)
        learned = self._learned[key] = stage.fit(signal)

        def kernel(space: Workspace, source: Array, rows: Array) -> Step:
            return stage.bind(space, signal.layout, learned, source, rows, 0)

        return signal.per_window(kernel, (stage.width(signal.layout),))
