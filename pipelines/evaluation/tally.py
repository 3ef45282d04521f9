"""Plays recordings through a pipeline, and counts what it got right and what it commanded."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.evaluation import order
from nervelane.pipelines.evaluation.commands import CAUTIONS, CommandFigures, Commands
from nervelane.pipelines.evaluation.fitness import judge
from nervelane.pipelines.evaluation.joints import JointScore, joint_scores
from nervelane.pipelines.evaluation.playing import BAD_SIGNAL, REJECTED, WARMING_UP, Bench
from nervelane.pipelines.evaluation.regression import Estimates
from nervelane.pipelines.evaluation.scores import Scores, area_under_roc, score
from nervelane.pipelines.evaluation.selections import SelectionCount, Selections
from nervelane.pipelines.evaluation.spelling import Flash, spelled
from nervelane.pipelines.evaluation.unseen import Unseen
from nervelane.pipelines.models.model import Blueprint, Model
from nervelane.pipelines.recipes.recipe import is_combination
from nervelane.pipelines.recipes.sizing import lay_out
from nervelane.pipelines.recordings.recording import Recording, Span, Trial
from nervelane.pipelines.training.background import is_background
from nervelane.pipelines.training.peaks import peak_of
from nervelane.pipelines.training.targets import as_values, read_values
from nervelane.pipelines.training.windows import labelled_segments

_BRIEF_AROUND_S = (0.35, 0.7)
"""From how long before a brief gesture's peak to how long after it a command counts for it."""


@dataclass(frozen=True, kw_only=True)
class Evaluation(CommandFigures):
    """Accuracies are fractions, of the raw prediction. Commands are what the policy then lets through."""

    balanced_accuracy: float
    """The mean, over the classes that occur, of the share of their windows that were right."""
    trial_accuracy: float
    """The share of trials whose mean probabilities pick the right class."""
    auc: float | None
    """The area under the ROC curve, per window, as the mean of each class against the others."""
    class_accuracy: dict[str, float]
    """Of each class that occurs."""
    chance: float
    """The balanced accuracy of guessing."""
    trial_chance: float
    """The trial accuracy of always guessing the commonest class."""
    trial_accuracy_needed: float | None
    """The least that is above `trial_chance` at p < 0.05, or None if there are too few trials."""
    p_value: float
    """How often shuffled labels give the trials so high a balanced accuracy."""
    classes: list[str]
    confusion: list[list[int]]
    """Windows, with a row for each true class and a column for each predicted one."""
    windows: int
    trials: int
    other_windows: dict[str, int]
    """Windows whose label the model doesn't have. Only `untaught_share` counts them."""
    bad_signal_share: float
    """The share of the scored windows in which the quality check stopped commands."""
    joints: dict[str, JointScore]
    """Of a model of joints, for which a window is right when every joint's direction is."""
    controls: dict[str, dict[str, float | None]]
    """Of a classifier's forces, each with its `r2`, and its `rmse` in its own unit."""
    selections: Selections | None
    """Where the policy makes them."""
    failed_classes: list[str]
    """Those that the model gets wrong too often."""
    unfit: str | None
    """Why such a model must not go live, or None."""
    notes: list[str]
    """Sentences on what was left out, and on what the figures can't show."""


class Stretch(NamedTuple):
    """The hops of one segment, as one model decided them."""

    run: int
    ends: NDArray[np.int64]
    """The sample of the recording before which each hop ends."""
    outcomes: NDArray[np.int64]
    truths: NDArray[np.int64]
    """The class of each scored window, and else -1."""
    shown: NDArray[np.bool_]
    """False where the model has learned from the signal."""


class Tally:
    """The figures of one model, or of one for each fold."""

    def __init__(
        self,
        blueprint: Blueprint,
        recordings: Sequence[Recording],
        settle_s: float,
        policy: Policy,
        *,
        has_gate: bool,
    ) -> None:
        self.blueprint, self.recordings, self.settle_s, self.policy = blueprint, recordings, settle_s, policy
        self.layout = lay_out(blueprint.recipe, blueprint.input.channels, blueprint.input.rate_hz)
        self.stretches: list[Stretch] = []
        self.has_gate = has_gate
        self._numbers = {label: number for number, label in enumerate(blueprint.classes)}
        self._rest = None if blueprint.rest is None else self._numbers[blueprint.rest]
        self._trials: list[tuple[int, NDArray[np.float32]]] = []
        self._places: list[tuple[int, int]] = []
        self._notes: list[str] = []
        self._others: Counter[str] = Counter()
        self._bad_windows = 0
        self._forces: list[tuple[NDArray[np.float64], NDArray[np.float64]]] = []
        others = [each for each in CAUTIONS if has_gate and policy.rest_gate and each != policy.caution]
        self.selects = policy.selects(blueprint.recipe)
        self.commands = Commands(self.layout, self._rest, [policy.caution, *others], selects=self.selects)
        self._selections = SelectionCount(len(self._numbers) - (self._rest is not None), policy.error_rate)
        self._flashes: list[Flash] = []

    def play(
        self,
        model: Model,
        backend: str,
        *,
        only: Collection[tuple[int, Trial]] | None = None,
        background: Sequence[Span] = (),
        unseen: Unseen | None = None,
        progress: Progress | None = None,
    ) -> Scores:
        """Add all trials, or `only` these of these runs, and return their scores. Segments start afresh."""
        bench, first_trial = Bench(model, self.policy, self.commands.cautions, backend), len(self._trials)
        done, total = 0, sum(recording.samples for recording in self.recordings)
        self._others.clear()
        for run, recording in enumerate(self.recordings):
            segments = labelled_segments(recording, self.layout, self.settle_s, model.rest)
            for start, stop, trial_hops in unseen.sift(run, segments) if unseen else segments:
                if progress:
                    progress((done + start) / total, recording.name)
                known = [pair for pair in trial_hops if pair[0].label in self._numbers]
                wanted = [pair for pair in known if only is None or (run, pair[0]) in only]
                others = [pair for pair in trial_hops if pair[0].label not in self._numbers]
                others = [pair for pair in others if not is_background(pair[0].label)]
                for trial, hops in others:
                    self._others[trial.label] += len(hops)
                if not (wanted or others):
                    continue
                probabilities, outcomes, forces = bench.play(Span(recording, start, stop))
                ends = start + self.layout.hop * np.arange(1, outcomes.shape[1] + 1)
                shown = np.full(len(ends), only is None and not (unseen and unseen.learned_windows))
                stretch = Stretch(run, ends, outcomes[0], np.full(len(ends), -1), shown)
                self._add(stretch, probabilities, wanted)
                if (controls := self.blueprint.controls) and (scored := stretch.truths >= 0).any():
                    truth = read_values(recording, [each.name for each in controls], ends[scored] - 1)
                    self._forces.append((truth, as_values(forces[scored], controls)))
                if not self.layout.is_locked:  # Epochs have no time at rest, and no gestures.
                    self._count_commands(recording, start, outcomes, [*wanted, *others])
                if self.selects:
                    self._count_selections(
                        model, stretch, probabilities, wanted, Span(recording, start, stop)
                    )
            done += recording.samples
        count_background(self.commands, bench, background, unseen)
        if unseen:
            unseen.check_any_left()
            self._notes = unseen.notes()
        if len(self._trials) == first_trial:
            names = listed(self._others)
            found = f"The labels found are {names}" if names else "No trial is as long as a window"
            raise TrainingError(
                f"There is no window to score for the model's classes {listed(model.classes)}. "
                f"{found}. Check the labels, and --settle."
            )
        return score(*_windows(self._trials[first_trial:]))

    def evaluation(self) -> Evaluation:
        """Of all that was played."""
        truths, probabilities, trials = _windows(self._trials)
        scores, classes = score(truths, probabilities, trials), self.blueprint.classes
        totals = scores.confusion.sum(axis=1)
        p_value, doubt = self._against_chance(scores)
        notes = [*self._notes, *([doubt] if doubt else ())]
        recipe, unscored = self.blueprint.recipe, [classes[number] for number in np.flatnonzero(totals == 0)]
        if untried := [name for name in unscored if is_combination(recipe, name)]:
            notes.append(
                f"These combinations weren't tried, so the figures don't speak for them: {listed(untried)}."
            )
        if absent := [name for name in unscored if name not in untried]:
            notes.append(f"No window of {listed(absent)} was scored.")
        return Evaluation(
            balanced_accuracy=scores.balanced_accuracy,
            trial_accuracy=scores.trial_accuracy,
            auc=area_under_roc(truths, probabilities),
            class_accuracy={
                classes[n]: float(scores.confusion[n, n] / totals[n]) for n in np.flatnonzero(totals)
            },
            chance=scores.chance,
            trial_chance=scores.trial_chance,
            trial_accuracy_needed=scores.trial_accuracy_needed,
            p_value=p_value,
            classes=list(classes),
            confusion=scores.confusion.tolist(),
            windows=int(totals.sum()),
            trials=len(self._trials),
            other_windows=dict(self._others),
            bad_signal_share=self._bad_windows / int(totals.sum()),
            **self.commands.figures(),
            joints=joint_scores(recipe.joints, classes, scores.confusion) if recipe.joints else {},
            controls=self._force_scores(),
            selections=self._selected(),
            notes=notes,
            **judge(classes, scores.confusion, p_value if self.selects else None)._asdict(),
        )

    def _selected(self) -> Selections | None:
        if self.layout.is_locked and self._flashes:
            return spelled(self._flashes, self.recordings, self.layout, self.policy.error_rate)
        return self._selections.figures() if self.selects and not self.layout.is_locked else None

    def _count_selections(
        self,
        model: Model,
        stretch: Stretch,
        probabilities: NDArray[np.float32],
        trial_hops: list[tuple[Trial, NDArray[np.int64]]],
        span: Span,
    ) -> None:
        if not self.layout.is_locked:
            # A label without a duration has been given one, so only its start is still the same.
            truths = {
                t.start: None if t.label == model.rest else self._numbers[t.label] for t, _ in trial_hops
            }
            trials = span.recording.trials_between(span.start, span.stop)
            counted = {trial: truths[trial.start] for trial in trials if trial.start in truths}
            self._selections.add_hops(stretch.outcomes, span.start, trials, counted, self.layout, self._rest)
        elif len(model.classes) == 2:
            for trial, (hop,) in trial_hops:
                is_sound = stretch.outcomes[hop] >= REJECTED
                response = model.weighing.response(probabilities[hop]) if is_sound else None
                self._flashes.append(
                    Flash(stretch.run, trial.start, trial.label in model.weighing.choices, response)
                )

    def _force_scores(self) -> dict[str, dict[str, float | None]]:
        if not self._forces:
            return {}
        truth, found = map(np.concatenate, zip(*self._forces, strict=True))
        names, none = [each.name for each in self.blueprint.controls], np.zeros(len(truth), np.int64)
        return Estimates(names, none, none, truth, found).score().controls

    def _against_chance(self, scores: Scores) -> tuple[float, str | None]:
        """The p-value, and a sentence if the order of the cues limits what it can show."""
        ordered = [self._trials[n] for n in sorted(range(len(self._trials)), key=self._places.__getitem__)]
        truths = np.array([truth for truth, _ in ordered])
        if not order.comes_in_blocks(truths, self._rest):
            return scores.p_value, None
        answers = np.array([rows.sum(axis=0, dtype=np.float64).argmax() for _, rows in ordered])
        return order.p_among_neighbours(truths, answers), order.IN_BLOCKS

    def _add(
        self,
        stretch: Stretch,
        probabilities: NDArray[np.float32],
        trial_hops: list[tuple[Trial, NDArray[np.int64]]],
    ) -> None:
        for trial, hops in trial_hops:
            stretch.truths[hops] = truth = self._numbers[trial.label]
            self._trials.append((truth, probabilities[hops]))
            self._places.append((stretch.run, trial.start))
            self._bad_windows += int(np.count_nonzero(stretch.outcomes[hops] == BAD_SIGNAL))
            stretch.shown[slice(*np.searchsorted(stretch.ends, [trial.start, trial.stop], "right"))] = True
        if trial_hops:
            self.stretches.append(stretch)

    def _count_commands(
        self,
        recording: Recording,
        start: int,
        outcomes: NDArray[np.int64],
        trial_hops: list[tuple[Trial, NDArray[np.int64]]],
    ) -> None:
        layout = self.layout
        for trial, hops in trial_hops:
            truth, onset = self._numbers.get(trial.label), (trial.start - start) / layout.hop
            if truth is not None and truth == self._rest:
                self.commands.add_idle("rest", outcomes, hops)
                continue
            if layout.is_brief:
                onset = (peak_of(recording, trial) - start) / layout.hop
                before, after = (round(time_s * layout.rate_hz / layout.hop) for time_s in _BRIEF_AROUND_S)
                hops = np.arange(max(int(onset) - before, 0), min(int(onset) + after, outcomes.shape[1]))
            elif self.selects:  # The one command may come before the first window that is scored.
                hops = np.arange(int(onset), hops[-1] + 1)
            if truth is not None:
                self.commands.add_gesture(truth, outcomes, hops, onset)
            elif layout.is_brief or self.selects:  # One event lets the whole gesture through.
                self.commands.add_idle("untaught", _strongest(outcomes[:, hops], self._rest), np.arange(1))
            else:
                self.commands.add_idle("untaught", outcomes, hops)


def count_background(commands: Commands, bench: Bench, spans: Sequence[Span], unseen: Unseen | None) -> None:
    """Add the false starts in these spans, but for what the model has learned from."""
    for span in spans:
        outcomes = bench.play(span).outcomes
        hops = np.arange(outcomes.shape[1])
        commands.add_idle("background", outcomes, unseen.new_hops(span, hops) if unseen else hops)


def _strongest(outcomes: NDArray[np.int64], rest: int | None) -> NDArray[np.int64]:
    """(cautions, 1): a command if there is any."""
    commands = np.where(outcomes == rest, REJECTED, outcomes)
    return np.asarray(commands.max(axis=1, keepdims=True, initial=WARMING_UP))


def _windows(trials: Sequence[tuple[int, NDArray[np.float32]]]) -> tuple[Any, Any, Any]:
    """Each window's class, probabilities and trial."""
    truths, rows = zip(*trials, strict=True)
    numbers = np.repeat(np.arange(len(rows)), [len(part) for part in rows])
    return np.array(truths)[numbers], np.concatenate(rows), numbers
