"""Commands on files: inspect, train, predict and export."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nervelane import pipelines
from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend, Classes, Rest, Settle
from nervelane.service.cli.reading import Opener, flag_group, reads_recordings, split

File = Annotated[Path, typer.Argument(help="A recording.")]
Files = Annotated[list[Path], typer.Argument(help="Labelled recordings.")]
ModelFile = Annotated[Path, typer.Argument(help="A model file.")]
ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
RecipeName = Annotated[str, typer.Argument(help="A preset's name, or a YAML or JSON file.")]
RestGate = Annotated[
    bool | None,
    typer.Option("--rest-gate/--no-rest-gate", help="Refuse untaught movements.", show_default="for EMG"),
]
Background = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE...", help="Recordings of everyday activity, which must command nothing."),
]
Caution = Annotated[
    float | None, typer.Option(help="From 0 to 1: fewer false starts, and more misses.", show_default="0.5")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same model.")]
Threshold = Annotated[float | None, typer.Option(help="The policy's least confidence.", show_default="0.6")]
Vote = Annotated[int | None, typer.Option(help="The hops in the majority vote.", show_default="by evidence")]
Select = Annotated[
    bool | None,
    typer.Option(help="Add up evidence, and command each choice once.", show_default="as the recipe says"),
]
ErrorRate = Annotated[float | None, typer.Option(help="Of those selections.", show_default="0.05")]
Joint = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=UP,DOWN", help="A joint and its one or two movements. Give it for each."),
]
Combinations = Annotated[
    str | None,
    typer.Option(help="Only these can be made at once, such as flexion+fist.", show_default="any two"),
]
Training = dict[str, Any]


@flag_group
def trains(
    classes: Classes = None,
    rest: Rest = None,
    settle: Settle = 0.0,
    seed: Seed = 0,
    backend: Backend = "auto",
) -> Training:
    """The flags of every command that fits a recipe, as keyword arguments."""
    return {"classes": split(classes), "rest": rest, "settle_s": settle, "seed": seed, "backend": backend}


def recipe_of(
    name: str, rest_gate: bool | None, joint: list[str] | None = None, combinations: str | None = None
) -> "pipelines.Recipe":
    """The recipe, with what the flags say of its gate and its joints."""
    from nervelane.pipelines.recipes.loading import with_joints

    joints: dict[str, list[str]] = {}
    for text in joint or ():
        own, _, movements = (part.strip() for part in text.partition("="))
        if not (own and movements) or own in joints:
            raise NervelaneError(f'--joint "{text}": name each joint once, as in wrist=flexion,extension.')
        joints[own] = list(split(movements) or ())
    recipe = with_joints(name, joints or None, split(combinations))
    return recipe if rest_gate is None else pipelines.load_recipe(dict(recipe, rest_gate=rest_gate))


def open_background(open_file: Opener, files: list[Path] | None) -> "list[pipelines.Recording]":
    """Whole, whichever labels and repetitions the flags ask for."""
    from nervelane.pipelines.recordings.options import ABOUT_LABELS

    return [open_file(file, events=None, **dict.fromkeys(ABOUT_LABELS)) for file in files or ()]


def policy_of(
    threshold: float | None,
    vote: int | None,
    caution: float | None,
    select: bool | None,
    error_rate: float | None,
) -> "pipelines.Policy":
    """The default policy, with what was given."""
    from nervelane.pipelines.common.settings import validating

    given: dict[str, Any] = {"threshold": threshold, "vote": vote, "caution": caution}
    given |= {"select": select, "error_rate": error_rate}
    with validating():
        return pipelines.Policy(**{name: value for name, value in given.items() if value is not None})


@reads_recordings
def inspect(open_file: Opener, file: File, as_json: AsJson = False) -> None:
    """Show a recording's channels, rate, length and labels."""
    facts = open_file(file).describe()
    if as_json:
        common.print_json(facts)
        return
    rows = [
        ("Channels", f"{len(facts['channels'])}: {', '.join(facts['channels'])}"),
        ("Rate", f"{facts['rate']:g} Hz"),
        ("Length", f"{facts['samples']} samples, {facts['samples'] / facts['rate']:.1f} s"),
        ("Unit", facts["unit"]),
        ("Trials", ", ".join(f"{label} {count}" for label, count in facts["labels"].items()) or "no labels"),
    ]
    if facts["repetitions"]:
        rows.append(("Repetitions", f"{facts['repetitions'][0]}-{facts['repetitions'][-1]}"))
    common.print_table(("", ""), rows)


@reads_recordings
@trains
def train(
    training: Training,
    open_file: Opener,
    recipe: RecipeName,
    files: Files,
    output: ModelOutput,
    background: Background = None,
    rest_gate: RestGate = None,
    joint: Joint = None,
    combinations: Combinations = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on labelled recordings."""
    loaded = recipe_of(recipe, rest_gate, joint, combinations)
    recordings = [open_file(file) for file in files]
    common.check_output(output, inputs=[Path(recipe), *files, *(background or ())])
    others = open_background(open_file, background)
    with common.progress_bar("Training") as progress:
        model = pipelines.train(loaded, recordings, background=others, progress=progress, **training)
    save(model, output, as_json)


def save(model: "pipelines.Model", output: Path, as_json: bool) -> None:
    """Write a new model, and tell what it is."""
    pipelines.save_model(model, output)
    description = model.describe()
    common.warn(description["warnings"])
    if model.classes and model.rest is None and not model.recipe.epochs:
        common.note(
            "Warning: the model has no rest class, so a pipeline needs markers or allow_no_rest. See --rest."
        )
    if as_json:
        common.print_json(description)
        return
    common.say(
        f"Wrote {output}: {len(model.channels)} channels at {model.rate_hz:g} Hz, for {model.purpose}."
    )
    for fit in description["fits"]:
        if fit["stage"] == "ica":
            common.say(f"ICA removes {len(fit['removed'])} of {fit['components']} components.")
        elif "frequencies_hz" in fit:
            common.say(f"Their frequencies are {', '.join(f'{hz:g}' for hz in fit['frequencies_hz'])} Hz.")
        elif fit["stage"] == "onnx":
            kind = "recurrent network" if fit["recurrent"] else "network"
            common.say(
                f"The {kind} reads {fit['reads']}, and has an embedding of {fit['embedding']} numbers."
            )
        elif fit.get("checked_accuracy", fit.get("checked_r2")) is not None:
            common.say(_checked(fit))


def _checked(fit: dict[str, Any]) -> str:
    """What an imported member scored."""
    who, gets, reaches = f"The {fit['library']} model", "gets", "reaches"
    if "trees" in fit:
        who, gets, reaches = f"{fit['library']}'s {fit['trees']} trees", "get", "reach"
    if "checked_r2" in fit:
        return f"{who} {reaches} an R² of {fit['checked_r2']:.3f} on the exported rows."
    return f"{who} {gets} {fit['checked_accuracy']:.1%} of the exported rows right."


@reads_recordings
def predict(
    open_file: Opener,
    model: ModelFile,
    file: File,
    threshold: Threshold = None,
    vote: Vote = None,
    caution: Caution = None,
    select: Select = None,
    error_rate: ErrorRate = None,
    backend: Backend = "auto",
) -> None:
    """Print a live pipeline's decisions for a file, as JSON Lines."""

    from nervelane.pipelines.decoding.decision import message

    policy = policy_of(threshold, vote, caution, select, error_rate)
    loaded, recording = pipelines.load_model(model), open_file(file)
    # On a terminal the lines themselves show the progress.
    with common.progress_bar("Predicting", hidden=sys.stdout.isatty()) as progress:
        for seq, decision in enumerate(pipelines.predict(loaded, recording, policy, backend=backend), 1):
            sample = decision.sample or 0
            time = sample / recording.rate_hz
            fields = message(
                decision,
                run="file",
                seq=seq,
                sent_at=time,
                fresh=True,
                timestamp=time,
                latency_ms=0.0,
                model=model.stem,
            )
            common.print_json_line(fields)
            if seq % 256 == 0:
                progress(sample / recording.samples, "")
    sys.stdout.flush()


@reads_recordings
def export(
    open_file: Opener,
    file: File,
    output: Annotated[Path, typer.Option("--output", "-o", help="An .edf, .bdf or .fif file.")],
    bids: Annotated[
        Path | None,
        typer.Option(help="A BIDS dataset to add it to. Name the output like sub-01_task-grip_emg.bdf."),
    ] = None,
) -> None:
    """Write a recording and its labels as EDF+, BDF+ or FIF, or into a BIDS dataset."""
    from nervelane.pipelines.recordings import export as exporting
    from nervelane.pipelines.recordings.writers.bids import place

    recording = open_file(file)
    if bids is None:
        common.check_output(output, inputs=[file])
        exporting.export(recording, output)
    else:
        if (planned := place(bids, str(output))).exists():
            common.check_output(planned, inputs=[file])
        output = exporting.export_bids(recording, bids, str(output))
    common.say(f"Wrote {output}.")
