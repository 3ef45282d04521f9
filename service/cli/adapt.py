"""The command `adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from nervelane import pipelines
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend, Settle
from nervelane.service.cli.offline import Background, ModelFile, ModelOutput, open_background
from nervelane.service.cli.reading import Opener, reads_recordings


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
