"""Scores a model of heartbeats against annotations, beat by beat."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.atomic import FilePath, save
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.progress import Progress, silent
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.decoding.decision import DEFAULT_SAFE_LABEL
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.predict import played
from nervelane.pipelines.evaluation.folds import split
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY, known_samples
from nervelane.pipelines.recordings.recording import Recording, reading_warnings
from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.training.beats import CLASSES, OTHER, Annotations
from nervelane.pipelines.training.train import Fitter
from nervelane.pipelines.training.training_set import TrainingSet

_TRUTHS, _ANSWERS = (*CLASSES, "other", "no beat"), (*CLASSES, "missed")
_NO_DIAGNOSIS = "These classes are no diagnosis."
_LEARNED_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class BeatScore:
    """Shares are fractions. A beat is found if a decision's event lies within 150 ms of its annotation."""

    beats: int
    """Those that are annotated."""
    beats_found: float
    """Their share."""
    false_beats: int
    """Decisions on what is no beat."""
    classes: dict[str, dict[str, float | None]]
    """N, S and V, each with its count of `beats`, and the `sensitivity`, `precision` and `f1` of the
    `prediction`. A missed beat counts against the first, and a false one against the second."""
    confusion: list[list[int]]
    """Rows for N, S, V, other beats and no beat. Columns for N, S, V and missed."""
    withheld_share: float
    """The share of decisions that weren't `active`, as for doubt or a faulty signal."""
    notes: list[str]
    folds: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """Of a cross-validation, each with `held_out` in words, `beats`, `beats_found` and `confusion`."""

    def summary(self) -> list[str]:
        """What the figures mean."""
        own = (
            f"{name}: {each['beats']} beats, sensitivity {_shown(each['sensitivity'])}, "
            f"precision {_shown(each['precision'])}, F1 {_shown(each['f1'], '.3f')}."
            for name, each in self.classes.items()
        )
        return [
            f"{self.beats_found:.2%} of {self.beats} beats were found, with {self.false_beats} false ones.",
            *own,
            f"{self.withheld_share:.1%} of the decisions were withheld, for doubt or for the signal.",
            *self.notes,
        ]


def refuse_options(settle_s: float, background: Sequence[Recording]) -> None:
    """Those that only windows have."""
    if settle_s or background:
        raise TrainingError("--settle and --background have no effect on heartbeats. Leave them out.")


def evaluate_beats(
    model: Model,
    recordings: Sequence[Recording],
    policy: Policy,
    backend: str,
    progress: Progress | None,
    *,
    include_learned: bool,
) -> BeatScore:
    """A person's beats are all alike, so a recording that the model learned from is left out whole."""
    counts, learned = [], []
    for number, recording in enumerate(recordings):
        (progress or silent)(number / len(recordings), recording.name)
        if known_samples(model.input, model.learned[PROVENANCE_KEY], recording).mean() > _LEARNED_SHARE:
            learned.append(recording.name)
            if not include_learned:
                continue
        counts.append(_count(model, recording, policy, backend))
    if not counts:
        raise TrainingError(
            f"The model learned from {listed(learned)}, so a score would flatter it. "
            "Evaluate it on other people's recordings, or cross-validate its recipe."
        )
    fate = "so these figures flatter it" if include_learned else "which is left out"
    return score_of(
        np.sum(counts, axis=0), [f"The model learned from {listed(learned)}, {fate}."] * bool(learned)
    )


def cross_validate_beats(
    data: TrainingSet,
    recordings: Sequence[Recording],
    by: str | None,
    folds: int | None,
    policy: Policy,
    progress: Progress | None,
) -> BeatScore:
    """Each recording is left out in turn, or with `folds`, each group of them."""
    if by not in (None, "run") or len(recordings) < 2:
        raise TrainingError(
            "Heartbeats are cross-validated by run, since a split within one person flatters a model. "
            "Give a recording of each of several people."
        )
    parts, backend, counts = split(data, "run", folds or len(np.unique(data.runs))), data.signal.backend, []
    # Only the classifiers learn from the labels, so all folds share the features and the limits of quality.
    shared = Fitter(data)
    shared.guards()
    rows = shared.features()
    for fold, name in enumerate(parts.names):
        (progress or silent)(fold / len(parts.names), name)
        held_out = parts.of_window == fold
        with backend.batch():
            (fitter := Fitter(data, held_out, learned=shared.learned)).members(rows)
        model, runs = Model(data.blueprint, fitter.learned), np.unique(data.runs[held_out])
        counts.append(np.sum([_count(model, recordings[run], policy, backend.name) for run in runs], axis=0))
    own = [
        {"held_out": name, "beats": each.beats, "beats_found": each.beats_found, "confusion": each.confusion}
        for name, each in zip(parts.names, (score_of(count, []) for count in counts), strict=True)
    ]
    return dataclasses.replace(score_of(np.sum(counts, axis=0), []), folds=own)


def reported(
    score: BeatScore, title: str, recordings: Sequence[Recording], path: FilePath | None
) -> BeatScore:
    """Write an HTML page, if there is a path."""
    if path is not None:
        table = np.array(score.confusion)
        shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
        texts, sides = table.astype(str).tolist(), {"row_label": "Annotated", "column_label": "Decided"}
        parts = (
            *map(page.warning, reading_warnings(recordings)),
            *map(page.paragraph, score.summary()),
            charts.heat_map("Beats", _TRUTHS, _ANSWERS, shares, texts=texts, most=1, form="d", **sides),
            page.table(*fold_table(score.folds)) if score.folds else None,
        )
        save(page.render(title, *parts), path)
    return score


def fold_table(folds: Sequence[Mapping[str, Any]]) -> tuple[Sequence[str], list[Sequence[object]]]:
    """The headings, and a row for each fold."""
    rows: list[Sequence[object]] = [
        (
            *(fold["held_out"], fold["beats"], f"{fold['beats_found']:.2%}"),
            *(f"{fold['confusion'][n][n]} of {sum(fold['confusion'][n])}" for n in range(1, len(CLASSES))),
        )
        for fold in folds
    ]
    return ("Held out", "Beats", "Found", *(f"{name} right" for name in CLASSES[1:])), rows


def _count(model: Model, recording: Recording, policy: Policy, backend: str) -> NDArray[np.int64]:
    """(2, truths, answers): all decisions, and those that weren't active."""
    notes, decoder = Annotations.of(recording), Decoder(model, get_backend(backend), live=False)
    decoder.route(match(model.input, recording.info))
    rows = [
        (start + decision.event["sample"], CLASSES.index(decision.prediction), decision.state != "active")
        for start, stop in recording.segments
        for decision in played(Pipeline.around(decoder, policy, DEFAULT_SAFE_LABEL), recording, start, stop)
        if decision.event and decision.prediction
    ]
    table = np.array(rows, np.int64).reshape(-1, 3)
    found, answers, withheld = table[notes.counted(table[:, 0])].T
    truths = np.array([(*CLASSES, OTHER).index(name) for name in notes.classes])
    numbers = notes.matched(found)
    counts, own = (
        np.zeros((2, len(_TRUTHS), len(_ANSWERS)), np.int64),
        np.where(numbers < 0, -1, truths[numbers]),
    )
    np.add.at(counts[0], (own, answers), 1)
    np.add.at(counts[1], (own, answers), withheld)
    np.add.at(counts[0, :, -1], np.delete(truths, numbers[numbers >= 0]), 1)
    return counts


def score_of(counts: NDArray[np.int64], notes: list[str]) -> BeatScore:
    """From the confusions of all decisions, and of those that weren't active."""
    table, withheld = counts
    classes: dict[str, dict[str, float | None]] = {}
    for number, name in enumerate(CLASSES):
        right, beats = int(table[number, number]), int(table[number].sum())
        decided = int(table[:, number].sum() - table[len(CLASSES), number])
        classes[name] = {
            "beats": beats,
            "sensitivity": right / beats if beats else None,
            "precision": right / decided if decided else None,
            "f1": 2 * right / (beats + decided) if beats + decided else None,
        }
    return BeatScore(
        beats=int(table[:-1].sum()),
        beats_found=float(table[:-1, :-1].sum() / table[:-1].sum()),
        false_beats=int(table[-1].sum()),
        classes=classes,
        confusion=table.tolist(),
        withheld_share=float(withheld.sum() / max(table[:, :-1].sum(), 1)),
        notes=[*notes, _NO_DIAGNOSIS],
    )


def _shown(value: float | None, form: str = ".1%") -> str:
    return "unknown" if value is None else format(value, form)
