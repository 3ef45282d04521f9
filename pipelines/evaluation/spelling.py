"""What a speller makes of scored flashes: the one that was recorded, or else a simulated one."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from nervelane.pipelines.common.stimulus_markers import Told, told
from nervelane.pipelines.decoding.speller import Speller
from nervelane.pipelines.evaluation.selections import SelectionCount, Selections
from nervelane.pipelines.models.weighing import Response
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.layout import Layout

SIDE = 6
GROUPS = [
    [str(n) for n in line] for grid in [np.arange(SIDE**2).reshape(SIDE, SIDE)] for line in (*grid, *grid.T)
]
"""The rows and the columns of the simulated speller."""

_MOST_ROUNDS = 30
"""A simulated trial is given up after every row and column has flashed so often."""
_TRIALS = 50


class Flash(NamedTuple):
    """An epoch that was scored."""

    run: int
    sample: int
    is_target: bool
    response: Response | None
    """None where the signal wasn't sound."""


def spelled(
    flashes: Sequence[Flash], recordings: Sequence[Recording], layout: Layout, error_rate: float
) -> Selections | None:
    """None if there are too few flashes."""
    if any(text.lower().startswith("flash") for recording in recordings for _, text in recording.markers):
        return _recorded(flashes, recordings, layout, error_rate)
    others, targets = ([f.response for f in flashes if f.is_target == kind and f.response] for kind in (0, 1))
    steps = np.diff(sorted((flash.run, flash.sample) for flash in flashes), axis=0)
    if not (others and targets and (steps := steps[steps[:, 0] == 0, 1]).size):
        return None
    flash_s, window_s = float(np.median(steps)) / layout.rate_hz, layout.window / layout.rate_hz
    return simulated(others, targets, flash_s, window_s, error_rate)


def drawn(
    others: Sequence[Response], targets: Sequence[Response], truth: str | None, chance: random.Random
) -> Iterator[tuple[list[str], Response]]:
    """Rows and columns in shuffled rounds, each with an epoch of its kind, drawn with replacement."""
    while True:
        for group in chance.sample(GROUPS, len(GROUPS)):
            yield group, chance.choice(targets if truth in group else others)


def simulated(
    others: Sequence[Response],
    targets: Sequence[Response],
    flash_s: float,
    window_s: float,
    error_rate: float,
    trials: int = _TRIALS,
) -> Selections:
    """One sitting, with a flash every `flash_s`. In every tenth trial, the user attends to no symbol."""
    count, chance = SelectionCount(SIDE**2, error_rate, simulated=True), random.Random(0)
    speller, now = Speller(), 0
    for number in range(1, trials + 1):
        truth, selected, start = str(number % SIDE**2) if number % 10 else None, [], now
        speller.mark(now + 1, Told("trial", ""))
        for symbols, response in islice(drawn(others, targets, truth, chance), _MOST_ROUNDS * len(GROUPS)):
            now += 1
            if selection := speller.flash(now, now, symbols, response, error_rate).selection:
                selected = [selection]
                break
        count.add(truth, selected, (now - start - 1) * flash_s + window_s)
    return count.figures()


def _recorded(
    flashes: Sequence[Flash], recordings: Sequence[Recording], layout: Layout, error_rate: float
) -> Selections:
    """Each trial that asks for a symbol is played to its first selection. It is rest if none flashes."""
    count, responses = SelectionCount(0, error_rate), {(f.run, f.sample): f.response for f in flashes}
    for run, recording in enumerate(recordings):
        speller = Speller()
        trials: list[tuple[str, list[tuple[int, list[str]]]]] = [("", [])]
        for at, text in recording.markers:
            if (marker := told(text)) and marker.word == "trial":
                trials.append((marker.rest, []))
            elif marker and marker.word == "flash" and (run, at) in responses:
                trials[-1][1].append((at, marker.symbols))
        for truth, own in (trial for trial in trials if trial[1]):
            symbols, selected = {symbol for _, group in own for symbol in group}, []
            count.choices = max(count.choices, len(symbols))
            speller.mark(own[0][0], Told("trial", ""))
            for at, group in own:
                if (response := responses[run, at]) is None:
                    speller.clear(at)
                elif selection := speller.flash(at, at, group, response, error_rate).selection:
                    selected = [selection]
                    break
            seconds = (at - own[0][0] + layout.window) / layout.rate_hz
            count.add(truth if truth in symbols else None, selected, seconds)
    return count.figures()
