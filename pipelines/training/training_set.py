"""What training works on: the signal, and for each window its label and where it came from."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.model import Blueprint
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recipes.sizing import lay_out
from nervelane.pipelines.recordings.recording import Recording, Trial, changes, check_several
from nervelane.pipelines.stages.signal import TrainingSignal, Unread, admitted
from nervelane.pipelines.training import soundness
from nervelane.pipelines.training.beats import beat_segments
from nervelane.pipelines.training.blueprint import make_blueprint, needs_no_examples
from nervelane.pipelines.training.targets import read_values
from nervelane.pipelines.training.windows import labelled_segments, timed_segments

logger = logging.getLogger(__name__)

Mask: TypeAlias = NDArray[np.bool_]
"""(windows,)"""

LEAST_WINDOWS = 2


@dataclass(frozen=True)
class TrainingSet:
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
    samples: NDArray[np.int64]
    """Each window's last, in its recording."""
    used: NDArray[np.bool_]
    """(channels,): false for those that are silenced, since they were faulty."""
    values: NDArray[np.float64] | None = None
    """(windows, controls), for a regression or forces. Some may be NaN."""
    sound: NDArray[np.bool_] | None = None
    """For each hop of all segments, false around a fault, where there is no window. None with no fault."""
    has_offset: bool = False
    """Whether the signal still has its offset after the recipe's own signal stages."""

    def clear_of(self, held_out: Mask) -> Mask:
        """The windows that share no sample with the trials of these."""
        taken = np.r_[0, np.cumsum(~self._free_hops(held_out))]
        ends = self.window_ends()
        return np.asarray(taken[ends] == taken[ends - self._window_hops])

    def window_ends(self) -> NDArray[np.int64]:
        """The hop before which each window ends, counted through all segments."""
        pairs = zip(self.signal.hops, self._segment_starts(), strict=False)
        return np.concatenate([hops + start + 1 for hops, start in pairs])

    def without(self, held_out: Mask, signal: TrainingSignal) -> TrainingSignal:
        """`signal`, which is this set's after any stages, without faults and these windows' trials."""
        if not held_out.any() and self.sound is None:
            return signal
        return self._cut(self._free_hops(held_out), signal)

    def in_trials(self, held_out: Mask) -> TrainingSignal:
        """The same of the raw signal, and without what lies between trials, such as a cue taken back."""
        if not len(self.labels):
            return self.without(held_out, self.signal)
        return self._cut(self._free_hops(held_out) & self._hops_of(~held_out), self.signal)

    def _cut(self, free: NDArray[np.bool_], signal: TrainingSignal) -> TrainingSignal:
        hop, reach = signal.layout.hop, self._window_hops
        segments, wanted, labels = [], [], []
        edges = pairwise(self._segment_starts())
        for segment, hops, own, (start, stop) in zip(
            signal.segments, signal.hops, signal.labels or (), edges, strict=True
        ):
            for first, last in pairwise((0, *changes(free[start:stop]), stop - start)):
                if free[start + first] and last - first >= reach:
                    segments.append(segment[first * hop : last * hop])
                    inside = (hops >= first + reach - 1) & (hops < last)
                    wanted.append(hops[inside] - first)
                    labels.append(own[inside])
        return dataclasses.replace(signal, segments=segments, hops=wanted, labels=labels)

    def only(self, kept: Mask) -> "TrainingSet":
        """With only these windows, and the same signal and trials."""
        hops = [own[mask] for own, mask in zip(self.signal.hops, self.signal.by_segment(kept), strict=True)]
        signal = dataclasses.replace(self.signal, hops=hops)
        by_window = ("labels", "trials", "repetitions", "runs", "samples")
        return dataclasses.replace(
            self,
            signal=dataclasses.replace(signal, labels=signal.by_segment(self.labels[kept])),
            values=None if self.values is None else self.values[kept],
            **{name: getattr(self, name)[kept] for name in by_window},
        )

    def scarce_classes(self, among: Mask) -> list[str]:
        """The classes of which these windows hold too few to learn from."""
        counts = np.bincount(self.labels[among], minlength=len(self.blueprint.classes))
        scarce = (name for name, n in zip(self.blueprint.classes, counts, strict=False) if n < LEAST_WINDOWS)
        return [name for name in scarce if not recipes.is_combination(self.blueprint.recipe, name)]

    @property
    def _window_hops(self) -> int:
        return -(-self.signal.layout.window // self.signal.layout.hop)

    def _segment_starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(len(segment) // self.signal.layout.hop for segment in self.signal.segments)])

    def _hops_of(self, windows: Mask) -> NDArray[np.bool_]:
        """Those of the trials of these windows."""
        hops = np.zeros(self._segment_starts()[-1], bool)
        for start, stop in self.spans[np.unique(self.trials[windows])]:
            hops[start:stop] = True
        return hops

    def _free_hops(self, held_out: Mask) -> NDArray[np.bool_]:
        free = ~self._hops_of(held_out)
        return free if self.sound is None else free & self.sound


def gather(
    recipe: Recipe | str,
    recordings: Sequence[Recording],
    *,
    classes: Sequence[str] | None = None,
    rest: str | None = None,
    settle_s: float = 0.0,
    seed: int = 0,
    backend: str = "auto",
    for_model: bool = False,
    with_controls: bool = False,
) -> TrainingSet:
    """Read the recordings for a recipe, with the arguments of `train`.

    Only `for_model` may a class have no windows, where the recipe needs no examples. Only a caller that
    fits whole models can take joints or forces, and says so by `with_controls`.
    """
    if not 0 <= seed < 2**32:
        raise TrainingError(f"The seed must be from 0 to {2**32 - 1}, but is {seed}.")
    check_several(recordings)
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    if not with_controls:
        refuse_controls(recipe)
    refuse_unlabelled(recipe)
    blueprint = make_blueprint(recipe, recordings, classes, rest)
    for recording in recordings:
        if recording.unit != blueprint.input.unit:
            raise TrainingError(
                f"{recordings[0].name} is in {blueprint.input.unit}, "
                f"but {recording.name} is in {recording.unit}. "
                "Give one unit with --unit."
            )
    data = gather_for(blueprint, f"A model of {recordings[0].name}", recordings, settle_s, seed, backend)
    if not data.used.any():
        raise TrainingError(
            f"Every channel of {listed(data.run_names)} is flat or faulty. "
            "Check the amplifier and the electrodes, and record again."
        )
    scarce = data.scarce_classes(np.ones(len(data.labels), bool))
    if scarce and blueprint.recipe.epochs == "beats":
        raise TrainingError(
            f"The recordings have too few beats of the class {listed(scarce)}. Add other people's."
        )
    if scarce and not (for_model and needs_no_examples(recipe, blueprint.rest)):
        raise TrainingError(
            f"There are too few whole windows of {blueprint.recipe.window_ms:g} ms for {listed(scarce)}. "
            + ("" if data.sound is None else "Those with flat or faulty signal don't count. ")
            + "Record longer trials, lower --settle, or leave these out with --classes."
        )
    return data


def refuse_unlabelled(recipe: Recipe) -> None:
    """For work that needs labels or targets."""
    if recipes.gives_rates(recipe):
        raise TrainingError(
            "A recipe with firing_rates learns from no labels, so it works only with decompose and train. "
            "To learn from the rates, give the stage motor_units other regressors, or classifiers."
        )
    if recipes.baseline_of(recipe):
        raise TrainingError("A recipe with baseline learns from no labels, so it works only with train.")


def refuse_controls(recipe: Recipe) -> None:
    """Raise `TrainingError` for a recipe of joints or forces."""
    if recipe.joints is not None or recipe.forces:
        raise TrainingError("This works on no recipe with joints or forces. Use one without, such as emg.")


def gather_for(
    blueprint: Blueprint,
    who: str,
    recordings: Sequence[Recording],
    settle_s: float,
    seed: int,
    backend: str,
    used: NDArray[np.bool_] | None = None,
) -> TrainingSet:
    """The same for a blueprint that exists. `who` names it in messages. A class may have no windows.

    With a model's `used` channels, the signal is as that model hears it, faults and all.
    """
    layout = lay_out(blueprint.recipe, blueprint.input.channels, blueprint.input.rate_hz)
    numbers = {label: number for number, label in enumerate(blueprint.classes or ("",))}
    cut = functools.partial(labelled_segments, rest=blueprint.rest) if blueprint.classes else timed_segments
    if layout.has_beats:
        cut = functools.partial(beat_segments, blueprint=blueprint, backend=backend)
    targets, samples, values = [control.name for control in blueprint.controls], [], []
    hop = layout.hop
    unread, hops, origins, counts, spans, before = [], [], [], [], [], 0
    for run, recording in enumerate(recordings):
        route = match(blueprint.input, recording.info, who)
        for start, stop, trial_hops in cut(recording, layout, settle_s):
            length = (stop - start) // hop
            if length * hop < layout.window:
                continue
            wanted = [(trial, found) for trial, found in trial_hops if trial.label in numbers]
            unread.append(Unread(recording.blocks(start, start + length * hop), length * hop, route))
            hops.append(np.array([number for _, found in wanted for number in found], np.int64))
            samples.append(start + (hops[-1] + 1) * hop - 1)
            if targets:
                values.append(read_values(recording, targets, samples[-1]))
            for trial, found in wanted:
                first = min(trial.start - start, (found[0] + 1) * hop - layout.window) // hop
                spans.append((before + first, before + min(-(-(trial.stop - start) // hop), length)))
                origins.append((run, trial))
                counts.append(len(found))
            before += length
    facts = [(numbers[trial.label], n, trial.repetition, run) for n, (run, trial) in enumerate(origins)]
    by_trial = np.array(facts, np.int64).reshape(-1, 4)
    labels, trials, repetitions, runs = np.repeat(by_trial, counts, axis=0).T.copy()
    if not unread:
        raise TrainingError(f"The recordings are shorter than a window of {blueprint.recipe.window_ms:g} ms.")
    segments = admitted(unread, recipes.blocks_offset(blueprint.recipe))
    by_segment = np.split(labels, np.cumsum([len(own) for own in hops[:-1]], dtype=np.int64))
    rest = None if blueprint.rest is None else numbers[blueprint.rest]
    signal = TrainingSignal(
        get_backend(backend), layout, seed, segments, hops, by_segment, blueprint.classes, rest
    )
    data = TrainingSet(
        blueprint,
        signal,
        labels,
        trials,
        repetitions,
        runs,
        [recording.name for recording in recordings],
        origins,
        np.array(spans, np.int64),
        np.concatenate(samples),
        np.ones(len(layout.channels), bool) if used is None else used,
        np.concatenate(values) if values else None,
        has_offset=recipes.keeps_offset(blueprint.recipe),
    )
    data = _without_faults(data) if used is None else data
    signal.silence(~data.used)
    return data


def _without_faults(data: TrainingSet) -> TrainingSet:
    signal, found = data.signal, soundness.inspect(data.signal)
    if found.hops.all():
        return dataclasses.replace(data, used=found.used)
    if not (kept := found.windows).all():
        logger.warning(
            "%d of %d windows are not learned from, since the signal was faulty on %s.",
            np.count_nonzero(~kept),
            len(kept),
            listed(np.array(signal.layout.channels)[found.culprits]),
        )
    left, trials = np.unique(data.trials[kept], return_inverse=True)
    return dataclasses.replace(
        data.only(kept),
        trials=trials,
        origins=[data.origins[number] for number in left],
        spans=data.spans[left],
        used=found.used,
        sound=found.hops,
    )
