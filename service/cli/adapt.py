"""The commands that make a new model from an old one: adapt, gestures and learn."""

from pathlib import Path
from typing import Annotated

import typer

from nervelane import pipelines
from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend, Settle
from nervelane.service.cli.offline import Background, ModelFile, ModelOutput, open_background
from nervelane.service.cli.reading import Opener, reads_recordings, split


@reads_recordings
def adapt(
    open_file: Opener,
    model: ModelFile,
    output: ModelOutput,
    files: Annotated[
        list[Path] | None, typer.Argument(help="New recordings of every gesture. Optional with --background.")
    ] = None,
    background: Background = None,
    no_labels: Annotated[
        bool, typer.Option("--no-labels", help="Ignore any labels, and find the gestures in the signal.")
    ] = False,
    settle: Settle = 0.0,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Recalibrate a model on a short new recording, and compare it with the old one."""
    old, recordings = pipelines.load_model(model), [open_file(file) for file in files or ()]
    common.check_output(output, inputs=[model, *(files or ()), *(background or ())])
    with common.progress_bar("Adapting") as progress:
        result = pipelines.adapt(
            old,
            recordings,
            background=open_background(open_file, background),
            labels=not no_labels,
            settle_s=settle,
            backend=backend,
            progress=progress,
        )
    pipelines.save_model(result.model, output)
    common.warn(result.warnings)
    if as_json:
        common.print_json(result.model.describe() | result.describe())
        return
    if result.flipped:
        common.say("The armband is the other way up.")
    elif abs(result.rotation) >= 0.5:
        common.say(f"The armband has turned by {result.rotation:g} of its {len(old.channels)} places.")
    common.say(result.comparison)
    common.say(f"Wrote {output}: model {result.model.id}.")


@reads_recordings
def gestures(
    open_file: Opener,
    model: ModelFile,
    output: ModelOutput,
    files: Annotated[list[Path] | None, typer.Argument(help="Recordings of what is added or redone.")] = None,
    add: Annotated[str | None, typer.Option(help="New gestures, such as pinch.")] = None,
    redo: Annotated[str | None, typer.Option(help="Gestures to forget, and to learn anew.")] = None,
    drop: Annotated[str | None, typer.Option(help="Gestures to forget.")] = None,
    settle: Settle = 0.0,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Add, redo or drop a gesture, without recording the others again."""
    old, recordings = pipelines.load_model(model), [open_file(file) for file in files or ()]
    common.check_output(output, inputs=[model, *(files or ())])
    added, redone, dropped = (split(names) or () for names in (add, redo, drop))
    with common.progress_bar("Fitting") as progress:
        result = pipelines.change_gestures(
            old,
            recordings,
            add=added,
            redo=redone,
            drop=dropped,
            settle_s=settle,
            backend=backend,
            progress=progress,
        )
    advice = [each["advice"] for each in result.neighbours]
    if result.unfit:
        raise NervelaneError(" ".join([result.unfit, *advice, "Nothing was written."]))
    pipelines.save_model(result.model, output)
    common.warn(result.warnings)
    if as_json:
        common.print_json(result.model.describe() | result.describe())
        return
    common.say(*advice, f"On held-out windows, {result.accuracy:.1%} are right.")
    common.say(f"Wrote {output}, for {result.model.purpose}.")


@reads_recordings
def learn(
    open_file: Opener,
    model: ModelFile,
    files: Annotated[list[Path], typer.Argument(help="Recordings of use. Their labels are ignored.")],
    output: ModelOutput,
    wrong: Annotated[bool, typer.Option("--wrong", help="The model got the last movement wrong.")] = False,
    meant: Annotated[str | None, typer.Option(help="The class that the last movement was meant as.")] = None,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Let a model learn from its use, as a pipeline with `learning` does."""
    old, recordings = pipelines.load_model(model), [open_file(file) for file in files]
    common.check_output(output, inputs=[model, *files])
    with common.progress_bar("Learning") as progress:
        result = pipelines.learn(
            old, recordings, wrong=wrong, meant=meant, backend=backend, progress=progress
        )
    if not result.is_better:
        raise NervelaneError(" ".join([result.comparison, *result.warnings, "Nothing was written."]))
    pipelines.save_model(result.model, output)
    if as_json:
        common.print_json(result.model.describe() | result.describe())
    else:
        common.say(result.comparison, f"Wrote {output}: model {result.model.id}.")
