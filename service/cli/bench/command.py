"""The bench command."""

from typing import Annotated, Any

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import ending
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend, LslScope
from nervelane.service.cli.offline import ModelFile


def bench(
    model: ModelFile,
    seconds: Annotated[float, typer.Option(help="How long each measurement takes.")] = 1.0,
    most: Annotated[int, typer.Option(min=1, max=256, help="The most pipelines to try.")] = 64,
    backend: Backend = "auto",
    lsl_scope: LslScope = None,
    as_json: AsJson = False,
) -> None:
    """Time a model on this machine: its hop, LSL to websocket, and how many pipelines fit."""
    from nervelane.pipelines.lsl import library
    from nervelane.pipelines.models.file import load_model
    from nervelane.service.cli.bench.survey import survey

    if not 0.1 <= seconds <= 600:
        raise NervelaneError(f"--seconds must be from 0.1 to 600, but is {seconds:g}.")
    library.set_scope(lsl_scope)
    ending.on_request()
    with common.progress_bar("Timing") as progress:
        found = survey(load_model(model), backend, seconds, most, progress)
    if as_json:
        common.print_json(found)
    else:
        _print(found, most)


def _print(found: dict[str, Any], most: int) -> None:
    from nervelane.service.cli.bench.hops import POINTS

    heading = "{channels} channels of simulated noise at {rate:g} Hz, with a hop every {hop_ms:.4g} ms."
    common.say(heading.format(**found), "")
    common.print_table(
        ("A hop, µs", "", *POINTS),
        (
            (f"{name}, {found['hardware'][name]}", how, *(f"{times[point]:,.0f}" for point in POINTS))
            for name, paced in found["hop_us"].items()
            for how, times in (("paced", paced), ("back to back", paced["back_to_back"]))
        ),
    )
    common.say("", f"From LSL to websocket on {found['backend']}, ms")
    common.print_table(
        ("Pipelines", *POINTS, "Hops", "Missed"),
        (
            (each["pipelines"], *(each[point] or "" for point in POINTS), each["hops"], each["missed"])
            for each in found["trials"]
        ),
    )
    if found["pipelines"] == 0:
        common.say("", "Not even one pipeline keeps up. Use a longer hop_ms, fewer channels, or a GPU.")
    else:
        beyond = " More may: see --most." if found["pipelines"] == most else ""
        common.say(
            "", f"Pipelines that fit, with no hop missed and p99 within a hop: {found['pipelines']}.{beyond}"
        )
