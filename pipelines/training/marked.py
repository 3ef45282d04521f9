"""Labels from the markers of a program that shows stimuli."""

import bisect
import dataclasses

from nervelane.pipelines.common.stimulus_markers import told
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, number_repetitions

TARGET, REST = "target", "rest"


def with_stimulus_labels(recipe: Recipe, recording: Recording) -> Recording:
    """A trial has the label that its marker asks for, and a flash is the `target` or `rest`.

    What was spoiled has no label. A recording in which no marker asks for anything keeps its other labels.
    """
    if not recipe.selects or recording.markers:
        return recording
    markers = [(trial, told(trial.label)) for trial in recording.trials]
    said = [(trial.start, marker) for trial, marker in markers if marker]
    spoils = [at for at, marker in said if marker.word == "spoil"]
    # Mere labels may begin with such a word too, as "trial 1" and "trial 2" do, and `end` closes a trial.
    if not any(marker.word in ("spoil", "flash" if recipe.epochs else "end") for _, marker in said):
        return recording

    def is_sound(start: int, stop: int) -> bool:
        return bisect.bisect_left(spoils, start) == bisect.bisect_left(spoils, stop)

    edges = [(at, marker) for at, marker in said if marker.word in ("trial", "end")]
    flashes = [(at, marker.symbols) for at, marker in said if marker.word == "flash"]
    found = []
    for (start, marker), stop in zip(edges, [*(at for at, _ in edges[1:]), recording.samples], strict=False):
        if marker.word != "trial" or not marker.rest or not is_sound(start, stop):
            continue
        if recipe.epochs:
            own = (flash for flash in flashes if start <= flash[0] < stop)
            found += [(at, at, TARGET if marker.rest in symbols else REST) for at, symbols in own]
        else:
            found.append((start, stop, marker.rest))
    trials = number_repetitions(found)
    asked = [marker.rest for _, marker in said if marker.word == "trial" and marker.rest]
    # Beside other labels, texts that never come twice only number the trials.
    if not (flashes or len(set(asked)) < len(asked) or len(said) == len(markers)):
        usual = round((recipe.trial_ms or recipe.window_ms) * recording.rate_hz / 1000)
        trials = tuple(
            trial
            for trial, marker in markers
            if not marker
            and is_sound(trial.start, trial.stop if trial.stop > trial.start else trial.start + usual)
        )
    texts = tuple((trial.start, trial.label) for trial, marker in markers if marker)
    return dataclasses.replace(recording, trials=trials, markers=texts)
