"""What a model of some recordings will be: its channels, classes, controls and fitted recipe."""

from collections.abc import Sequence

from nervelane.pipelines.channels import names
from nervelane.pipelines.channels.matching import Input
from nervelane.pipelines.common.errors import RecipeError, TrainingError
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.settings import listed, validating
from nervelane.pipelines.models.model import Blueprint
from nervelane.pipelines.recipes import joints
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recipes.sizing import adapted
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.motor_units import rate_controls
from nervelane.pipelines.stages.rest_gate import RestGate
from nervelane.pipelines.training import beats, stimuli
from nervelane.pipelines.training.background import is_background
from nervelane.pipelines.training.targets import controls_of


def make_blueprint(
    recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str] | None, rest: str | None
) -> Blueprint:
    """Nothing is learned yet. The arguments are those of `train`."""
    first, classes = recordings[0], as_list(classes)
    if recipe.epochs == "beats" and len(first.channels) > 1 and not recipe.channels:
        recipe = recipe.model_copy(update={"channels": (beats.lead_of(first),)})
    channels = _channels(recipe, first)
    if recipe.regressors and (classes or rest):
        raise TrainingError("--classes and --rest have no effect on a regression. Leave them out.")
    if recipe.epochs == "beats":
        chosen = beats.classes_for(classes, rest)
    elif recipe.joints is not None:
        chosen = _joint_classes(recipe, recordings, classes, rest)
    else:
        chosen = [] if recipe.regressors else _classes(recipe, recordings, classes, rest)
    rest = rest or next((label for label in chosen if label.strip().casefold() == "rest"), None)
    if recipe.brief and rest is None:  # The time around each gesture shows what rest is like.
        chosen.insert(0, rest := "rest")
    if recipes.lacks_gate(recipe, channels) and not (chosen and needs_no_examples(recipe, rest)):
        recipe = recipe.model_copy(update={"rest_gate": RestGate()})
    with validating(TrainingError, f"{first.name} can't be trained on."):
        if recipes.gives_rates(recipe):
            controls = rate_controls(1)  # Until the units are known.
        elif baseline := recipes.baseline_of(recipe):
            controls = baseline.as_controls()
        else:
            controls = controls_of(recipe, recordings) if recipe.regressors or recipe.forces else ()
        recipe = stimuli.with_frequencies(recipe, recordings, chosen, rest)
        return Blueprint(
            recipe=adapted(recipe, channels, first.rate_hz),
            input=Input(
                channels=channels,
                rate_hz=first.rate_hz,
                unit=first.unit,
                recorded_channels=first.recorded_channels or len(first.channels),
                offered_channels=len(first.channels) if recipe.channels else None,
            ),
            classes=tuple(chosen),
            rest=rest,
            controls=controls,
        )


def needs_no_examples(recipe: Recipe, rest: str | None) -> bool:
    """Whether a model can be made with no labelled window, as for SSVEP."""
    return (
        rest is None
        and not any(member.needs_examples for member in recipe.classifiers)
        and not (recipe.speed or recipe.rest_gate)
    )


def _classes(
    recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str] | None, rest: str | None
) -> list[str]:
    present = list(dict.fromkeys(label for recording in recordings for label in recording.classes))
    present = [label for label in present if not is_background(label)]
    if needs_no_examples(recipe, rest):
        present = list(classes or present or stimuli.named_classes(recipe))
        if not present:
            raise TrainingError("Name the stimuli's frequencies, as in --classes 12Hz,15Hz.")
    if not present:
        raise TrainingError(
            f"{recordings[0].name} has no labels. Name the column that holds them with --label-column."
        )
    chosen = list(dict.fromkeys(classes or present))
    if rest is not None and rest not in chosen:
        chosen.insert(0, rest)
    if unknown := [label for label in chosen if label not in present]:
        raise TrainingError(f"The recordings have no label {listed(unknown)}. They have {listed(present)}.")
    if len(chosen) < 2 and not (recipe.brief and rest is None and chosen[0].strip().casefold() != "rest"):
        raise TrainingError(f"Training needs at least two classes, but there is only {chosen[0]}.")
    return chosen


def _joint_classes(
    recipe: Recipe, recordings: Sequence[Recording], classes: Sequence[str] | None, rest: str | None
) -> list[str]:
    if not recipe.joints:
        raise TrainingError("Name the joints and their movements, as in --joint wrist=flexion,extension.")
    if classes:
        raise TrainingError("The joints name the classes. Leave --classes out.")
    labels = [label for recording in recordings for label in recording.classes]
    rest = rest or next((label for label in labels if label.strip().casefold() == "rest"), "rest")
    if rest in joints.movements_of(recipe.joints):
        raise TrainingError(f"{rest} is rest, so it can drive no joint.")
    _classes(recipe, recordings, joints.movements_of(recipe.joints), rest)
    return [rest, *joints.classes_of(recipe.joints, recipe.combinations, labels)]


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
