"""Commands on live recordings: record and replay."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import ending
from nervelane.service.cli import common
from nervelane.service.cli.common import DEFAULT_URL, AsJson, Backend, LslScope, Url


def record(
    output: Annotated[Path, typer.Option("--output", "-o", help="The XDF file to write.")],
    name: Annotated[str | None, typer.Option(help="The LSL stream to record, with no service.")] = None,
    rate: Annotated[float | None, typer.Option(help="With --name: its rate, if it declares none.")] = None,
    model: Annotated[
        Path | None, typer.Option(help="With --name: record this model's decisions too.")
    ] = None,
    pipeline: Annotated[str | None, typer.Option(help="Or a pipeline of a running service.")] = None,
    url: Url = DEFAULT_URL,
    markers: Annotated[
        str | None, typer.Option(help="The stream of labels.", show_default="the signal's own")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="How long.", show_default="until Ctrl-C")
    ] = None,
    backend: Backend = "auto",
    lsl_scope: LslScope = None,
) -> None:
    """Record signal, markers and decisions to XDF."""
    from nervelane.pipelines.lsl import library
    from nervelane.service.cli import recorders

    if (name is None) == (pipeline is None) or ((model or rate) and pipeline):
        raise NervelaneError("Give either --name, with --model if you like, or --pipeline.")
    common.check_output(output)
    if output.exists() or output.suffix.lower() != ".xdf":
        raise NervelaneError(f"{output} must be a new file that ends in .xdf.")
    library.set_scope(lsl_scope)
    ending.on_request()
    seconds = float("inf") if seconds is None else seconds
    if name is not None:
        recorders.record_stream(output, name, rate, model, markers, seconds, backend)
        written = [output]
    else:
        written = recorders.record_pipeline(output, pipeline or "", url, markers, seconds)
    common.say(f"Wrote {', '.join(map(str, written))}.")


def replay(
    file: Annotated[Path, typer.Argument(help="A recording that Nervelane made.")],
    decisions: Annotated[bool, typer.Option("--decisions", help="Print each hop as a line of JSON.")] = False,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Compute a recording's decisions again, and report differences."""

    from nervelane.pipelines import Decision
    from nervelane.pipelines.journal.replay import replay as run

    if decisions and as_json:
        raise NervelaneError("Give either --decisions or --json.")

    def show(decision: Decision, time_s: float) -> None:
        common.print_json_line({"timestamp": time_s, **dataclasses.asdict(decision)})

    with common.progress_bar("Replaying", hidden=decisions) as progress:
        found = run(file, backend, show if decisions else None, progress)
    tell = common.note if decisions else common.say
    if as_json:
        common.print_json(dataclasses.asdict(found))
    else:
        tell(
            f"Replayed {found.hops} hops on the back end {found.backend}: {found.different or 'none'} differ."
        )
        for difference in found.differences[:10]:
            tell(
                f"At {difference['timestamp']:.3f} s: {difference['recorded']} "
                f"became {difference['replayed']}"
            )
        if found.different:
            tell(
                f"They were made by Nervelane {found.recorded_version} on the back "
                f"end {found.recorded_backend}."
            )
    if found.different:
        raise typer.Exit(1)
