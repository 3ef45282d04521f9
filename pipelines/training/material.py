"""What training works on: the signal, and for each window its label and where it came from."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from nervelane.kernels.backend import get_backend
from nervelane.pipelines.channels import names
from nervelane.pipelines.channels.matching import Input, match
from nervelane.pipelines.errors import RecipeError, TrainingError
from nervelane.pipelines.models.model import Blueprint
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, Trial, changes
from nervelane.pipelines.settings import explain, listed
from nervelane.pipelines.training.signal import TrainingSignal, admitted
from nervelane.pipelines.training.windows import labelled_segments

Mask: TypeAlias = NDArray[np.bool_]
"""(windows,)"""

LEAST_WINDOWS = 2


@dataclass(frozen=True)
class Material:
    """Each array is (windows,), in the order of `signal.per_window`."""

    blueprint: Blueprint
    signal: TrainingSignal
    labels: NDArray[np.int64]
    """Indices into the blueprint's classes."""
    trials: NDArray[np.int64]
    """Indices into `origins`. They never fall."""
    repetitions: NDArray[np.int64]
    runs: NDArray[np.int64]
    """Indices into the recordings."""
    run_names: list[str]
    origins: list[tuple[int, Trial]]
    """The run of each trial that has a window, and the trial."""
    spans: NDArray[np.int64]
    """(trials, 2): the hops that hold a trial and its windows, counted through all segments."""

    def clear_of(self, held_out: Mask) -> Mask:
        """The windows that share no sample with the trials of these."""
        taken = np.r_[0, np.cumsum(~self._free_hops(held_out))]
        starts = self._segment_starts()
        ends = np.concatenate(
            [hops + start + 1 for hops, start in zip(self.signal.hops, starts, strict=False)]
        )
        return np.asarray(taken[ends] == taken[ends - self._window_hops])

    def without(self, held_out: Mask, signal: TrainingSignal) -> TrainingSignal:
        """`signal`, which is this material's after any stages, with the trials of these windows cut out."""
        if not held_out.any():
            return signal
        free, hop, reach = self._free_hops(held_out), signal.layout.hop, self._window_hops
        segments, wanted = [], []
        edges = pairwise(self._segment_starts())
        for segment, hops, (start, stop) in zip(signal.segments, signal.hops, edges, strict=True):
            for first, last in pairwise((0, *changes(free[start:stop]), stop - start)):
                if free[start + first] and last - first >= reach:
                    segments.append(segment[first * hop : last * hop])
                    wanted.append(hops[(hops >= first + reach - 1) & (hops < last)] - first)
        return dataclasses.replace(signal, segments=segments, hops=wanted)

    def scarce_classes(self, among: Mask) -> list[str]:
        """The classes of which these windows hold too few to learn from."""
        counts = np.bincount(self.labels[among], minlength=len(self.blueprint.classes))
        return [
            name for name, count in zip(self.blueprint.classes, counts, strict=True) if count < LEAST_WINDOWS
        ]

    @property
    def _window_hops(self) -> int:
        return -(-self.signal.layout.window // self.signal.layout.hop)

    def _segment_starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(len(segment) // self.signal.layout.hop for segment in self.signal.segments)])

    def _free_hops(self, held_out: Mask) -> NDArray[np.bool_]:
        free = np.ones(self._segment_starts()[-1], bool)
        for start, stop in self.spans[np.unique(self.trials[held_out])]:
            free[start:stop] = False
        return free


def gather(
    recipe: Recipe | str,
    recordings: Sequence[Recording],
    *,
    classes: Sequence[str] | None = None,
    rest: str | None = None,
    settle_s: float = 0.0,
    seed: int = 0,
    backend: str = "auto",
) -> Material:
    """Read the recordings for a recipe. The arguments are those of `train`."""
    if not recordings:
        raise TrainingError("Training needs at least one recording.")
    if not 0 <= seed < 2**32:
        raise TrainingError(f"The seed must be from 0 to {2**32 - 1}, but is {seed}.")
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    blueprint = make_blueprint(recipe, recordings, classes, rest)
    for recording in recordings:
        if recording.unit != blueprint.input.unit:
            raise TrainingError(
                f"{recordings[0].name} is in {blueprint.input.unit}, "
                f"but {recording.name} is in {recording.unit}. "
                "Give one unit with --unit."
            )
    material = gather_for(blueprint, f"A model of {recordings[0].name}", recordings, settle_s, seed, backend)
    if scarce := material.scarce_classes(np.ones(len(material.labels), bool)):
        raise TrainingError(
            f"There are too few whole windows of {blueprint.recipe.window_ms:g} ms for {listed(scarce)}. "
            "Record longer trials, lower --settle, or leave these out with --classes."
        )
    return material


def gather_for(
    blueprint: Blueprint, who: str, recordings: Sequence[Recording], settle_s: float, seed: int, backend: str
) -> Material:
    """The same for a blueprint that exists. `who` names it in messages. A class may have no windows."""
    layout = recipes.lay_out(blueprint.recipe, blueprint.input.channels, blueprint.input.rate_hz)
    numbers = {label: number for number, label in enumerate(blueprint.classes)}
    remove_offset, hop = recipes.blocks_offset(blueprint.recipe), layout.hop
    segments, hops, origins, counts, spans, before = [], [], [], [], [], 0
    for run, recording in enumerate(recordings):
        route = match(blueprint.input, recording.offer, who)
        for start, stop, trial_hops in labelled_segments(recording, layout, settle_s):
            length = (stop - start) // hop
            if length * hop < layout.window:
                continue
            wanted = [(trial, found) for trial, found in trial_hops if trial.label in numbers]
            segments.append(admitted(recording.blocks(start, start + length * hop), route, remove_offset))
            hops.append(np.array([number for _, found in wanted for number in found], np.int64))
            for trial, found in wanted:
                first = min(trial.start - start, (found[0] + 1) * hop - layout.window) // hop
                spans.append((before + first, before + min(-(-(trial.stop - start) // hop), length)))
                origins.append((run, trial))
                counts.append(len(found))
            before += length
    facts = [
        (numbers[trial.label], index, trial.repetition, run) for index, (run, trial) in enumerate(origins)
    ]
    labels, trials, repetitions, runs = np.repeat(
        np.array(facts, np.int64).reshape(-1, 4), counts, axis=0
    ).T.copy()
    signal = TrainingSignal(get_backend(backend), layout, seed, segments, hops)
    run_names = [recording.name for recording in recordings]
    return Material(
        blueprint, signal, labels, trials, repetitions, runs, run_names, origins, np.array(spans, np.int64)
    )


def make_blueprint(
    recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str] | None, rest: str | None
) -> Blueprint:
    """What a model of these recordings will be, before anything is learned."""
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
    channels = _channels(recipe, first)
    try:
        return Blueprint(
            recipe=recipes.adapted(recipe, len(channels), first.rate_hz),
            input=Input(
                channels=channels,
                rate_hz=first.rate_hz,
                unit=first.unit,
                recorded_channels=first.recorded_channels or len(first.channels),
                offered_channels=len(first.channels) if recipe.channels else None,
            ),
            classes=tuple(chosen),
            rest=rest or next((label for label in chosen if label.strip().casefold() == "rest"), None),
        )
    except ValidationError as error:
        raise TrainingError(f"{first.name} can't be trained on. {explain(error.errors())}") from None


def _channels(recipe: Recipe, recording: Recording) -> tuple[str, ...]:
    """The recipe's channels, as the recording spells them."""
    if recipe.channels is None:
        return recording.channels
    spellings = {names.key(name): name for name in recording.channels}
    if missing := [name for name in recipe.channels if names.key(name) not in spellings]:
        raise RecipeError(
            f"The recipe needs the channels {listed(missing)}, but {recording.name} has "
            f"{listed(recording.channels)}. Change the recipe's channels, or name these in --channels."
        )
    return tuple(spellings[names.key(name)] for name in recipe.channels)
