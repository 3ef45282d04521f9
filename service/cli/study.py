"""The study command."""

from pathlib import Path
from typing import Annotated

import typer

from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend

Scheduler = Annotated[
    str | None,
    typer.Option(
        envvar="NERVELANE_SCHEDULER", help="A Dask scheduler to send the work to, such as tcp://host:8786."
    ),
]


def study(
    file: Annotated[Path, typer.Argument(help="The study, in YAML.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The folder for the results.", show_default="FILE-results, beside FILE"
        ),
    ] = None,
    scheduler: Scheduler = None,
    workers: Annotated[
        int | None,
        typer.Option(help="How many local processes.", show_default="one for each GPU, or each core"),
    ] = None,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Compare recipes and settings across people. Run it again to resume."""
    from nervelane.pipelines.studies import report
    from nervelane.pipelines.studies.run import run_study

    output = output or file.parent / f"{file.stem}-results"
    with common.progress_bar("Studying") as progress:
        found = run_study(
            file, output, scheduler=scheduler, workers=workers, backend=backend, progress=progress
        )
    description = found.describe()
    common.warn(description["warnings"])
    if as_json:
        common.print_json(description)
        return
    common.print_table(*report.ranking(found))
    if (commands := report.commands(found))[1]:
        common.say()
        common.print_table(*commands)
    common.say(f"Wrote table.csv, people.csv, folds.csv and report.html to {output}.")
