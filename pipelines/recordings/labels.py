"""Trials from annotations, label columns and trigger channels."""

import bisect
import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.triggers import Codes, without_noise
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.columns import Choice
from nervelane.pipelines.recordings.contents import Contents, Event
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.recording import Trial, changes

logger = logging.getLogger(__name__)

BREAK_TEXT = "EDGE boundary"
"""The annotation with which MNE marks a join."""
SKIP_TEXT = "BAD_ACQ_SKIP"
"""The annotation with which MNE marks samples that only fill a file."""

_BREAK = re.compile(r"(edge |bad )?boundary|new segment/?", re.IGNORECASE)
_LONGEST_PULSE_S = 0.5
_NO_LABEL = "-1"


def label_text(value: Any) -> str:
    """One spelling for each label: 1.0 is `1`, and a missing value is empty."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.replace("\0", "").strip())
    return f"{float(value) + 0.0:.15g}" if math.isfinite(value) else ""


def split_annotations(name: str, annotations: Sequence[Event]) -> tuple[list[Event], list[int]]:
    """The annotations that are labels, and the breaks that others mark."""
    events, breaks, bad = [], [], set()
    for annotation in annotations:
        text = label_text(annotation.label)
        if _BREAK.fullmatch(text):
            breaks.append(annotation.start)
        elif text == SKIP_TEXT:
            breaks += [annotation.start, annotation.stop]
        elif text.startswith("BAD_"):
            bad.add(text)
        elif text:
            events.append(annotation._replace(label=text))
    if bad:
        logger.warning(
            "%s marks stretches as %s. They are read, and are not labels.", name, listed(sorted(bad))
        )
    return events, breaks


def runs(values: NDArray[Any], edges: Sequence[int] = ()) -> list[tuple[int, int, str]]:
    """The start, stop and text of each run of one value. Runs end at `edges` too."""
    comparable = np.where(np.isnan(values), np.inf, values) if values.dtype.kind == "f" else values
    bounds = sorted({0, len(values), *edges, *changes(comparable)})
    return [(start, stop, label_text(values[start])) for start, stop in pairwise(bounds)]


def own_events(
    source: Contents, choice: Choice, rate_hz: float, breaks: Sequence[int], wanted: Collection[str]
) -> list[Event]:
    """The events of the chosen column; or of a label column; or the annotations and a trigger channel's."""

    def events_of(number: int) -> list[Event]:
        if source.columns[number].role == "trigger":
            return _trigger_events(source, number, rate_hz)
        return _label_events(source, number, breaks, wanted)

    if choice.label is not None:
        return events_of(choice.label)
    if source.labels_chosen:
        return list(source.events)
    # MNE's STI 014 and STI101 are the sums of the single trigger lines that come before them.
    triggers = sorted(source.with_role("trigger"), key=lambda n: choice.names[n] not in ("STI 014", "STI101"))
    for numbers, beside in ((source.with_role("label"), ()), (triggers, source.events)):
        free = [number for number in numbers if number not in (*choice.channels, *choice.targets)]
        for place, number in enumerate(free):
            try:
                events = events_of(number)
            except _NotLabelsError as error:
                logger.warning("%s", error)
                continue
            if events and (others := [choice.names[other] for other in free[place + 1 :]]):
                logger.warning(
                    'The labels of %s are those of "%s", not of %s. Choose with --label-column.',
                    source.name,
                    choice.names[number],
                    listed(others),
                )
            if events:
                return [*beside, *events]
    return list(source.events)


def to_trials(
    source: Contents, events: Sequence[Event], rate_hz: float, options: ReadOptions
) -> tuple[Trial, ...]:
    """Events kept, renamed and lengthened as the options say, and cut to the signal."""
    events = sorted(_renamed(source.name, events, options), key=lambda event: event[:3])
    starts = [event.start for event in events]
    seen: Counter[str] = Counter()
    trials = []
    for start, stop, label, repetition in events:
        if stop == start and options.event_duration_s == "next":
            following = bisect.bisect_right(starts, start)
            stop = starts[following] if following < len(starts) else max(source.samples, start)
        elif stop == start and isinstance(options.event_duration_s, float):
            stop = start + round(options.event_duration_s * rate_hz)
        if start <= source.samples and (start >= 0 or stop > 0):
            number = seen[label] if repetition is None else repetition
            trials.append(Trial(max(start, 0), min(max(stop, start), source.samples), label, number))
            seen[label] += 1
    if outside := len(events) - len(trials):
        logger.warning(
            "%s: %d of %d events lie outside the signal, and are left out.", source.name, outside, len(events)
        )
    spellings = Counter(map(_loosely, seen))
    if alike := [label for label in seen if spellings[_loosely(label)] > 1 and len(label) > 1]:
        logger.warning(
            "%s has labels that differ only in spelling: %s. "
            "They are separate classes unless --labels renames them.",
            source.name,
            listed(sorted(alike, key=str.casefold)),
        )
    return tuple(trials)


def new_names(options: ReadOptions) -> dict[str, str]:
    """Each label that `--labels` keeps, with the name that it gets."""
    pairs = [item.rpartition("=") for item in options.labels or ()]
    return {label_text(old or new): label_text(new) or label_text(old) for old, _, new in pairs}


class _NotLabelsError(RecordingError):
    """A column changes too often to hold labels."""


def _loosely(label: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", label).casefold()).rstrip(".")


def _renamed(name: str, events: Sequence[Event], options: ReadOptions) -> Sequence[Event]:
    if not options.labels:
        return events
    wanted = new_names(options)
    kept = [event._replace(label=wanted[event.label]) for event in events if event.label in wanted]
    if not kept:
        present = listed(sorted({event.label for event in events})) or "none"
        raise RecordingError(f"{name} has none of the labels {listed(wanted)} of --labels. It has {present}.")
    return kept


def _steps(source: Contents, number: int, values: NDArray[Any]) -> NDArray[Any]:
    column = source.columns[number]
    changed = values[1:][values[1:] != values[:-1]]
    moves = np.count_nonzero(changed == changed)
    if moves > max(len(values) / 2, 200):
        raise _NotLabelsError(
            f'"{column.name or number}" of {source.name} changes at {moves} of {len(values)} samples, '
            "so it holds no labels. Name the column that does with --label-column."
        )
    return values


def _label_events(
    source: Contents, number: int, breaks: Sequence[int], wanted: Collection[str]
) -> list[Event]:
    if warning := source.columns[number].warning:
        logger.warning("%s Those samples have no label.", warning)
    repetitions = next((source.values(column) for column in source.with_role("repetition")), None)
    if repetitions is not None and not all(text.isdecimal() for _, _, text in runs(repetitions)):
        start, _, text = next(run for run in runs(repetitions) if not run[2].isdecimal())
        raise RecordingError(
            f'{source.name} has the repetition "{text}" at sample {start}. '
            "Each must be a whole number from 0."
        )
    edges = [*breaks, *(() if repetitions is None else changes(repetitions))]
    values = _steps(source, number, source.values(number))
    named = source.class_names and values.dtype.kind == "f" and source.columns[number].role == "label"
    class_names = {str(index): name for index, name in enumerate(source.class_names)} if named else {}
    found = runs(values, edges)
    present = {text for _, _, text in found} - {""}
    # Beside 1 alone, or among other negative numbers, it is a class like them.
    is_class = present == {_NO_LABEL, "1"} or "-2" in present or _NO_LABEL in wanted
    if _NO_LABEL in present and (class_names or not is_class):
        if not class_names:
            logger.warning("In %s, -1 is read as no label. To keep it, name it in --labels.", source.name)
        found = [run for run in found if run[2] != _NO_LABEL]
    events = []
    for start, stop, text in found:
        if text and class_names and text not in class_names:
            raise RecordingError(
                f"{source.name} has the label {text}, but only {len(class_names)} class names."
            )
        if text:
            repetition = None if repetitions is None else int(repetitions[start])
            events.append(Event(start, stop, class_names.get(text, text), repetition))
    return events


def _trigger_events(source: Contents, number: int, rate_hz: float) -> list[Event]:
    values = source.values(number)
    codes = Codes(source.columns[number].name)(without_noise(values)) if values.dtype.kind == "f" else values
    pulses = [run for run in runs(_steps(source, number, codes)) if run[2] not in ("", "0")]
    # The width of a pulse means nothing, but a code that is held marks its whole trial.
    held = pulses and np.median([stop - start for start, stop, _ in pulses]) >= max(
        _LONGEST_PULSE_S * rate_hz, 2
    )
    return [Event(start, stop if held else start, text) for start, stop, text in pulses]
