"""An evaluation as one HTML page, and as the sentences that the command line prints."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.evaluation.commands import BackgroundFigures, command_summary
from nervelane.pipelines.evaluation.joints import joint_summary
from nervelane.pipelines.evaluation.order import IN_BLOCKS
from nervelane.pipelines.evaluation.playing import BAD_SIGNAL, IDLE, REJECTED, WARMING_UP
from nervelane.pipelines.evaluation.regression import control_summary
from nervelane.pipelines.evaluation.scores import SIGNIFICANCE
from nervelane.pipelines.evaluation.selections import Selections
from nervelane.pipelines.evaluation.tally import Evaluation, Tally
from nervelane.pipelines.recordings.recording import changes, reading_warnings
from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.reports.charts import Track
from nervelane.pipelines.reports.page import Part

_STATE_LANES = {REJECTED: "(rejected)", BAD_SIGNAL: "(bad signal)", WARMING_UP: "(warming up)"}
_Spans = list[tuple[float, float, str]]

_BESIDE_SELECTIONS = (*BackgroundFigures.__annotations__, "untaught_share")
_CHART_S = 120
_MOST_CHARTS = 24
_OPEN_CHARTS = 4
_MOST_MAPPED_CLASSES = 60


def summary(result: Evaluation) -> list[str]:
    """What the figures mean."""
    needed = result.trial_accuracy_needed
    verdict = (
        "they are too few to beat that" if needed is None else f"{needed:.1%} or more beats that (p < 0.05)"
    )
    guess = f"Always guessing the commonest class gets {result.trial_chance:.1%}"
    lines = [
        f"Balanced accuracy {result.balanced_accuracy:.1%} over {result.windows} windows. "
        f"Chance is {result.chance:.1%}.",
        f"Trial accuracy {result.trial_accuracy:.1%} over {result.trials} trials. "
        + (f"{guess}." if IN_BLOCKS in result.notes else f"{guess}, and {verdict}."),
        f"With each class weighed alike, the trials are {'' if result.p_value < SIGNIFICANCE else 'not '}"
        f"clearly above chance (p = {result.p_value:.2g}).",
    ]
    lines += [*joint_summary(result.joints), *control_summary(result.controls, result.windows)]
    lines += [*result.notes, *([result.unfit] if result.unfit else ())]
    if result.bad_signal_share:
        lines.append(
            f"The signal was bad in {result.bad_signal_share:.1%} of the windows, which stops commands. "
            "If that is much, check the electrodes and --unit."
        )
    if result.auc is not None:
        lines.append(f"The area under the ROC curve is {result.auc:.3f}.")
    if result.selections is None:
        lines += command_summary(vars(result))
    else:
        lines += result.selections.summary()
        lines += command_summary({name: getattr(result, name) for name in _BESIDE_SELECTIONS})
    others = result.other_windows.items()
    return lines + [
        f"Left out: {count} windows of {label}, which the model doesn't have." for label, count in others
    ]


def fold_table(folds: Sequence[Mapping[str, Any]]) -> tuple[Sequence[str], list[Sequence[object]]]:
    """The headings, and a row for each fold."""
    shares = ("balanced_accuracy", "trial_accuracy")
    return ("Held out", "Trials", "Balanced accuracy", "Trial accuracy"), [
        (fold["held_out"], fold["trials"], *(f"{fold[name]:.1%}" for name in shares)) for fold in folds
    ]


def render(title: str, result: Evaluation, tally: Tally, folds: Sequence[Mapping[str, Any]] = ()) -> bytes:
    """One HTML page. `folds` are those of a cross-validation."""
    per_minute = result.false_activations_per_minute
    figures = {
        "Balanced accuracy": f"{result.balanced_accuracy:.1%}",
        "Trial accuracy": f"{result.trial_accuracy:.1%}",
    }
    if result.selections is not None:
        figures |= _selection_figures(result.selections)
    elif per_minute is not None:
        figures["False activations per minute of rest"] = f"{per_minute:.1f}"
    if result.false_starts_per_hour is not None:
        figures["False starts an hour in everyday activity"] = f"{result.false_starts_per_hour:.0f}"
    if result.gestures and not tally.selects:
        figures["Gestures missed"] = f"{result.missed_gestures} of {result.gestures}"
    timelines = list(_timelines(tally))
    vote = tally.policy.voting_hops(has_gate=tally.has_gate)
    voting = "the evidence of the latest hops" if vote is None else f"a vote over {vote} hops"
    rule = f"a threshold of {tally.policy.threshold:g} and {voting} let"
    if tally.selects:
        rule = f"an error rate of {tally.policy.error_rate:g} lets"
    more = timelines[_OPEN_CHARTS:]
    return page.render(
        title,
        page.note(listed(recording.name for recording in tally.recordings)),
        *map(page.warning, reading_warnings(tally.recordings)),
        page.figures(figures),
        page.warning("These trials don't show that the model is better than chance.")
        if result.p_value >= SIGNIFICANCE
        else None,
        page.warning(result.unfit) if result.unfit else None,
        *(page.paragraph(line) for line in summary(result) if line != result.unfit),
        page.note(
            f"Accuracy is of the raw prediction, in windows that start at least {tally.settle_s:g} s "
            f"after a change of label. Commands are what {rule} through."
        ),
        page.section("False starts against missed gestures", *_trade(result)) if result.trade else None,
        page.section("Folds", page.table(*fold_table(folds))) if folds else None,
        page.section("Accuracy by class", _by_class(result)),
        page.section("Confusion matrix", *_confusion(result)),
        page.section(
            "Timeline of decisions",
            page.note(
                "A command is only marked as wrong in a window that is scored. "
                "Time counts only the repetitions that were read."
            ),
            *timelines[:_OPEN_CHARTS],
            page.folded(f"{len(more)} more", *more) if more else None,
        ),
    )


def _selection_figures(found: Selections) -> dict[str, str]:
    figures = (
        ("Selections right", found.accuracy, ".1%"),
        ("Selections a minute", found.selections_per_minute, ".1f"),
        ("Bits a minute", found.bits_per_minute, ".1f"),
        ("False selections a minute", found.false_selections_per_minute, ".2f"),
    )
    how = " (simulated speller)" * found.simulated
    return {name + how: f"{value:{form}}" for name, value, form in figures if value is not None}


def _trade(result: Evaluation) -> Iterator[Part]:
    heading = f"False starts an hour {'in everyday activity' if result.background_minutes else 'at rest'}"
    cautions, rates, missed = np.array([list(point.values())[:3] for point in result.trade]).T
    names = [f"{caution:g}" for caution in cautions]
    yield charts.path("Each point is a caution", names, rates, 100 * missed, heading, "Gestures missed (%)")
    rows = zip(names, (f"{rate:.0f}" for rate in rates), (f"{share:.1%}" for share in missed), strict=True)
    yield page.table(("Caution", heading, "Gestures missed"), rows)
    yield page.note("Set `caution` in the pipeline's policy, while it runs, to move along this line.")


def _by_class(result: Evaluation) -> Part:
    values = [result.class_accuracy.get(label, math.nan) for label in result.classes]
    title = "Share of each class's windows that were right"
    return charts.bars(title, result.classes, values, form=".1%", most=1, mark=("Chance", result.chance))


def _confusion(result: Evaluation) -> Iterator[Part]:
    counts, classes = np.array(result.confusion), result.classes
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    if len(classes) <= _MOST_MAPPED_CLASSES:
        texts = [
            [f"{share:.0%}" if share >= 0.005 else "<1%" if share else "" for share in row] for row in shares
        ]
        labels = {"row_label": "True", "column_label": "Predicted"}
        title = "Share of each true class's windows"
        yield charts.heat_map(title, classes, classes, shares, texts=texts, most=1, **labels)
    rows = [(label, *row) for label, row in zip(classes, result.confusion, strict=True)]
    yield page.folded("As counts of windows", page.table(("True \\ predicted", *classes), rows))


def _timelines(tally: Tally) -> Iterator[Part]:
    rate_hz, classes = tally.layout.rate_hz, tally.blueprint.classes
    seconds = sum(recording.samples for recording in tally.recordings) / rate_hz
    for run, recording in enumerate(tally.recordings):
        labelled = [(trial.start / rate_hz, trial.stop / rate_hz, trial.label) for trial in recording.trials]
        decided, wrong = _decisions(tally, run)
        used = {lane for _, _, lane in decided}
        lanes = [*classes, *(lane for lane in _STATE_LANES.values() if lane in used)]
        tracks = [
            Track("Label", labelled, "wash"),
            Track("Decision", decided),
            Track("Wrong command", wrong, "alarm"),
        ]
        length = recording.samples / rate_hz
        pieces = max(round(length / max(_CHART_S, seconds / _MOST_CHARTS)), 1)
        for start, stop in pairwise(np.linspace(0, length, pieces + 1).tolist()):
            yield charts.timeline(recording.name, lanes, tracks, start=start, stop=stop)


def _decisions(tally: Tally, run: int) -> tuple[_Spans, _Spans]:
    """The spans of each outcome, with the wrong commands apart. A decision holds for a hop."""
    classes, layout = tally.blueprint.classes, tally.layout
    names = dict(enumerate(classes)) | _STATE_LANES
    moves = [number for number, label in enumerate(classes) if label != tally.blueprint.rest]
    spans: tuple[_Spans, _Spans] = ([], [])
    for _, ends, outcomes, truths, shown in (stretch for stretch in tally.stretches if stretch.run == run):
        wrong = (truths >= 0) & (outcomes != truths) & np.isin(outcomes, moves)
        edges = sorted({0, len(ends), *changes(outcomes), *changes(wrong), *changes(shown)})
        for first, stop in pairwise(edges):
            if shown[first] and outcomes[first] != IDLE:
                times = (ends[first] / layout.rate_hz, (ends[stop - 1] + layout.hop) / layout.rate_hz)
                spans[int(wrong[first])].append((*times, names[outcomes[first]]))
    return spans
