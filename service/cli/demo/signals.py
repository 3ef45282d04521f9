"""What the demo trains on, and the other signal that it then plays."""

from collections.abc import Sequence
from typing import NamedTuple

from nervelane.pipelines import Recipe, Recording, RecordingError, load_recipe
from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.recordings.selection import pick_repetitions
from nervelane.pipelines.simulation.amplifier import Amplifier
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.simulation.presets import amplifier_for, simulated_for
from nervelane.pipelines.training.background import EVERYDAY

_EMG_PRESET, _EEG_PRESET = "emg", "motor-imagery"
_EVERYDAY_S = 30


class DemoSignals(NamedTuple):
    """The model never sees what is played."""

    recipe: Recipe
    training: Sequence[Recording]
    played: Recording | Amplifier
    introduction: str
    background: Sequence[Recording] = ()
    asides: Sequence[str] = ()
    """What the simulated wearer does beside its gestures, and must command nothing."""


def simulated(preset: str | None) -> DemoSignals:
    """The signal that a preset is for."""
    preset = preset or _EMG_PRESET
    recipe, training = load_recipe(preset), simulated_for(preset, 0)
    played = amplifier_for(preset, 1) or simulated_for(preset, 1)
    kind = "ECG" if recipe.epochs == "beats" else "EEG" if looks_like_eeg(played.channels) else "EMG"
    introduction = f"The amplifier is simulated: its {kind} comes from no person."
    if not isinstance(played, SimulatedEmg):
        return DemoSignals(recipe, [training], played, introduction)
    background = SimulatedEmg(2, channels=len(played.channels)).record_everyday(_EVERYDAY_S)
    introduction += " Its wearer also makes a pinch that was never taught, and does everyday things."
    return DemoSignals(recipe, [training], played, introduction, [background], ("pinch", EVERYDAY))


def from_recordings(recordings: Sequence[Recording], preset: str | None) -> DemoSignals:
    """The last recording is played. A single one is split by repetition."""
    *training, played = recordings
    recipe = load_recipe(preset or (_EEG_PRESET if looks_like_eeg(played.channels) else _EMG_PRESET))
    if training:
        names = ", ".join(recording.name for recording in training)
        return DemoSignals(recipe, training, played, f"Training on {names}, and playing {played.name}.")
    # The rarest class decides, so that both halves have every class.
    by_class = [sorted({t.repetition for t in played.trials if t.label == label}) for label in played.classes]
    repetitions = min(by_class, key=len, default=[])
    if len(repetitions) < 2:
        raise RecordingError(
            f"{played.name} needs two repetitions of each class: one to train on, one to play."
        )
    last = repetitions[(len(repetitions) - 1) // 2]
    halves = pick_repetitions(played, f"0-{last}"), pick_repetitions(played, f"{last + 1}-{repetitions[-1]}")
    introduction = f"Training on repetitions up to {last} of {played.name}, and playing the later ones."
    return DemoSignals(recipe, [halves[0]], halves[1], introduction)
