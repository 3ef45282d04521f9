"""Plays recordings through a pipeline, and counts what it got right and what it commanded."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.predict import played
from nervelane.pipelines.evaluation import order
from nervelane.pipelines.evaluation.fitness import judge
from nervelane.pipelines.evaluation.scores import Scores, area_under_roc, score
from nervelane.pipelines.evaluation.unseen import Unseen
from nervelane.pipelines.models.model import Blueprint, Model
from nervelane.pipelines.recipes.recipe import lay_out
from nervelane.pipelines.recordings.recording import Recording, Trial
from nervelane.pipelines.training.windows import labelled_segments

REJECTED, BAD_SIGNAL, WARMING_UP, IDLE = -1, -2, -3, -4
"""A hop's outcome where it is not the number of an active class."""

_INACTIVE = {"rejected": REJECTED, "bad_signal": BAD_SIGNAL, "warming_up": WARMING_UP}


@dataclass(frozen=True, kw_only=True)
class Evaluation:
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
    """Windows whose label the model doesn't have. They are in no other figure."""
    bad_signal_share: float
    """The share of the scored windows in which the quality check stopped commands."""
    rest_minutes: float
    """Of scored rest, without the pipeline's warm-up."""
    false_activations: int
    """How often, in that time, `label` changed to a class other than rest."""
    false_activations_per_minute: float | None
    rest_command_share: float | None
    """The share of that time in which `label` was not rest."""
    gestures: int
    """Trials of the other classes that outlast the warm-up."""
    missed_gestures: int
    """Those whose class was never commanded."""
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
        self, blueprint: Blueprint, recordings: Sequence[Recording], settle_s: float, policy: Policy
    ) -> None:
        self.blueprint, self.recordings, self.settle_s, self.policy = blueprint, recordings, settle_s, policy
        self.layout = lay_out(blueprint.recipe, blueprint.input.channels, blueprint.input.rate_hz)
        self.stretches: list[Stretch] = []
        self._numbers = {label: number for number, label in enumerate(blueprint.classes)}
        self._rest = None if blueprint.rest is None else self._numbers[blueprint.rest]
        self._trials: list[tuple[int, NDArray[np.float32]]] = []
        self._places: list[tuple[int, int]] = []
        self._notes: list[str] = []
        self._others: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()

    def play(
        self,
        model: Model,
        backend: str,
        *,
        only: Collection[tuple[int, Trial]] | None = None,
        unseen: Unseen | None = None,
        progress: Progress | None = None,
    ) -> Scores:
        """Add all trials, or `only` these of these runs, and return their scores. Segments start afresh."""
        decoder = Decoder(model, get_backend(backend), live=False)
        pipeline = Pipeline.around(decoder, self.policy, model.rest or "")
        first_trial = len(self._trials)
        done, total = 0, sum(recording.samples for recording in self.recordings)
        self._others.clear()
        for run, recording in enumerate(self.recordings):
            decoder.route(match(model.input, recording.info))
            segments = labelled_segments(recording, self.layout, self.settle_s)
            for start, stop, trial_hops in unseen.sift(run, segments) if unseen else segments:
                if progress:
                    progress((done + start) / total, recording.name)
                for trial, hops in trial_hops:
                    if trial.label not in self._numbers:
                        self._others[trial.label] += len(hops)
                known = [pair for pair in trial_hops if pair[0].label in self._numbers]
                if wanted := [pair for pair in known if only is None or (run, pair[0]) in only]:
                    probabilities, outcomes = self._decide(pipeline, recording, start, stop)
                    ends = start + self.layout.hop * np.arange(1, len(outcomes) + 1)
                    is_all_new = only is None and not (unseen and unseen.learned_windows)
                    stretch = Stretch(
                        run, ends, outcomes, np.full(len(ends), -1), np.full(len(ends), is_all_new)
                    )
                    self._add(stretch, probabilities, wanted)
            done += recording.samples
        if unseen:
            unseen.check_any_left()
            self._notes = unseen.notes()
        if len(self._trials) == first_trial:
            others = self._others
            found = f"The labels found are {listed(others)}" if others else "No trial is as long as a window"
            raise TrainingError(
                f"There is no window to score for the model's classes {listed(model.classes)}. "
                f"{found}. Check the labels, and --settle."
            )
        return _scores(self._trials[first_trial:])

    def evaluation(self) -> Evaluation:
        """Of all that was played."""
        scores, counts, classes = _scores(self._trials), self._counts, self.blueprint.classes
        totals = scores.confusion.sum(axis=1)
        minutes = counts["rest"] * self.layout.hop / self.layout.rate_hz / 60
        p_value, doubt = self._against_chance(scores)
        notes = [*self._notes, *([doubt] if doubt else ())]
        if absent := [classes[number] for number in np.flatnonzero(totals == 0)]:
            notes.append(f"No window of {listed(absent)} was scored.")
        return Evaluation(
            balanced_accuracy=scores.balanced_accuracy,
            trial_accuracy=scores.trial_accuracy,
            auc=area_under_roc(*_windows(self._trials)[:2]),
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
            bad_signal_share=counts["bad"] / int(totals.sum()),
            rest_minutes=minutes,
            false_activations=counts["entries"],
            false_activations_per_minute=counts["entries"] / minutes if minutes else None,
            rest_command_share=counts["moving"] / counts["rest"] if minutes else None,
            gestures=counts["gestures"],
            missed_gestures=counts["missed"],
            notes=notes,
            **judge(classes, scores.confusion)._asdict(),
        )

    def _against_chance(self, scores: Scores) -> tuple[float, str | None]:
        """The p-value, and a sentence if the order of the cues limits what it can show."""
        ordered = [self._trials[n] for n in sorted(range(len(self._trials)), key=self._places.__getitem__)]
        truths = np.array([truth for truth, _ in ordered])
        if not order.comes_in_blocks(truths, self._rest):
            return scores.p_value, None
        answers = np.array([rows.sum(axis=0, dtype=np.float64).argmax() for _, rows in ordered])
        return order.p_among_neighbours(truths, answers), order.IN_BLOCKS

    def _decide(
        self, pipeline: Pipeline, recording: Recording, start: int, stop: int
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """The probabilities and the outcome of each hop of one continuous signal."""
        outcomes = np.full((stop - start) // self.layout.hop, IDLE if self.layout.is_locked else WARMING_UP)
        rows = np.zeros((len(outcomes), len(self._numbers)), np.float32)
        pipeline.reset()
        for decision in played(pipeline, recording, start, stop):
            hop, state = (decision.sample or 0) // self.layout.hop, decision.state
            rows[hop] = list(decision.probabilities.values()) or 0
            outcomes[hop] = self._numbers[decision.label] if state == "active" else _INACTIVE[state]
        return rows, outcomes

    def _add(
        self,
        stretch: Stretch,
        probabilities: NDArray[np.float32],
        trial_hops: list[tuple[Trial, NDArray[np.int64]]],
    ) -> None:
        outcomes = stretch.outcomes
        moving = (outcomes >= 0) & (outcomes != self._rest)
        entries = moving & (outcomes != np.r_[WARMING_UP, outcomes[:-1]])
        for trial, hops in trial_hops:
            truth, ready = self._numbers[trial.label], hops[outcomes[hops] != WARMING_UP]
            self._trials.append((truth, probabilities[hops]))
            self._places.append((stretch.run, trial.start))
            self._counts.update(bad=int(np.count_nonzero(outcomes[hops] == BAD_SIGNAL)))
            stretch.truths[hops] = truth
            stretch.shown[slice(*np.searchsorted(stretch.ends, [trial.start, trial.stop], "right"))] = True
            if self.layout.is_locked:  # Epochs have no time at rest, and no gestures.
                continue
            if truth == self._rest:
                self._counts.update(
                    rest=len(ready), moving=int(moving[ready].sum()), entries=int(entries[ready].sum())
                )
            elif len(ready):
                self._counts.update(gestures=1, missed=int(truth not in outcomes[ready]))
        self.stretches.append(stretch)


def _scores(trials: Sequence[tuple[int, NDArray[np.float32]]]) -> Scores:
    return score(*_windows(trials))


def _windows(trials: Sequence[tuple[int, NDArray[np.float32]]]) -> tuple[Any, Any, Any]:
    """Each window's class, probabilities and trial."""
    truths, rows = zip(*trials, strict=True)
    numbers = np.repeat(np.arange(len(rows)), [len(part) for part in rows])
    return np.array(truths)[numbers], np.concatenate(rows), numbers
