"""The demo command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli.common import Backend, Classes, LslScope, Rest
from nervelane.service.cli.reading import Opener, reads_recordings, split

_UNATTENDED_S, _UNATTENDED_SPELLING_S = 20.0, 45.0


@reads_recordings
def demo(
    open_file: Opener,
    more_files: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    from_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--from", metavar="FILE...", help="Recordings to use in place of the simulated amplifier."
        ),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="A preset, such as emg or ssvep.", show_default="by the channels")
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            min=0, help="How long to decode.", show_default="until Ctrl-C; 20 to 45 without a terminal"
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(show_default="8750, or any free one")] = None,
    classes: Classes = None,
    rest: Rest = None,
    backend: Backend = "auto",
    lsl_scope: LslScope = None,
) -> None:
    """Train, play over LSL, serve, and print the decisions."""
    from nervelane.pipelines.lsl import library
    from nervelane.service.cli.demo import show, signals

    # An option takes one value, so the files after the first arrive as arguments.
    if more_files and not from_files:
        raise NervelaneError(f"To use {more_files[0]}, put --from before it.")
    library.set_scope(lsl_scope)
    files = [*(from_files or ()), *(more_files or ())]
    chosen = (
        signals.from_recordings([open_file(file) for file in files], preset)
        if files
        else signals.simulated(preset)
    )
    if seconds is None:
        unattended_s = _UNATTENDED_SPELLING_S if preset == "p300" else _UNATTENDED_S
        seconds = float("inf") if sys.stdout.isatty() else unattended_s
    show.run(chosen, classes=split(classes), rest=rest, seconds=seconds, port=port, backend=backend)
