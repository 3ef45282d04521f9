"""The command that finds motor units."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from nervelane import pipelines
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend, Report
from nervelane.service.cli.offline import File, ModelOutput, Seed
from nervelane.service.cli.reading import Opener, reads_recordings, split


@reads_recordings
def decompose(
    open_file: Opener,
    file: File,
    output: ModelOutput,
    report: Report = None,
    firings: Annotated[
        list[Path] | None, typer.Option(help="A .csv table of the firings, or a .json file for openhdemg.")
    ] = None,
    grids: Annotated[
        str | None,
        typer.Option(help="How many channels each grid has: 64,64.", show_default="by their names"),
    ] = None,
    starts: Annotated[
        int | None, typer.Option(help="How many are tried at once.", show_default="128")
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="More find weaker units.", show_default="4")] = None,
    least_silhouette: Annotated[
        float | None, typer.Option(help="The least quality of a unit.", show_default="0.88")
    ] = None,
    recipe: Annotated[str, typer.Option(help="For other filters, or another hop.")] = "motor-units",
    seed: Seed = 0,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Split high-density EMG into the firings of motor units, and write a model that finds them live."""
    from nervelane.pipelines.units.decompose import with_force
    from nervelane.pipelines.units.files import writer_for

    try:
        sizes = grids and [int(size) for size in split(grids) or ()]
    except ValueError:
        raise typer.BadParameter("Give counts of channels, such as 64,64.", param_hint="--grids") from None
    for path in firings or ():
        writer_for(path)
    recording = with_force(functools.partial(open_file, file))
    common.check_output(output, report, *(firings or ()), inputs=[file, Path(recipe)])
    with common.progress_bar("Decomposing") as progress:
        found = pipelines.decompose(
            recording,
            recipe=recipe,
            grids=sizes or None,
            starts=starts,
            rounds=rounds,
            least_silhouette=least_silhouette,
            seed=seed,
            backend=backend,
            progress=progress,
        )
        pipelines.save_model(found.model, output)
        progress(1.0, "writing")
        facts = found.describe()
        for path in firings or ():
            found.save_firings(path)
        if report is not None:
            found.save_report(report)
    common.warn(facts["warnings"])
    if as_json:
        common.print_json(facts)
        return
    keys = ("name", "firings", "rate_hz", "silhouette", "pulse_to_noise_db")
    rows = (["-" if unit[key] is None else unit[key] for key in keys] for unit in facts["units"])
    common.print_table(("unit", "firings", "rate (Hz)", "silhouette", "pulse to noise (dB)"), rows)
    under = ", ".join(map(str, facts["grids"]))
    common.say(f"Wrote {output}, with {len(facts['units'])} motor units. Channels in a grid: {under}.")
    common.say(*(f"Wrote {path}." for path in (*(firings or ()), report) if path))
