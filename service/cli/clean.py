"""The command that removes artifacts from a file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nervelane import pipelines
from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend
from nervelane.service.cli.reading import Opener, reads_recordings, split


def _option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text)


@reads_recordings
def clean(
    open_file: Opener,
    file: Annotated[Path, typer.Argument(help="A recording.")],
    output: Annotated[Path, _option("A .fif, .edf or .bdf file.", "--output", "-o")],
    eog: Annotated[str | None, _option("Channels that see the eyes, if their names don't say EOG.")] = None,
    ecg: Annotated[str | None, _option("Channels that see the heart, if their names don't say ECG.")] = None,
    keep: Annotated[str | None, _option("Components to keep whatever their scores, such as 0,3.")] = None,
    remove: Annotated[str | None, _option("Components to remove whatever their scores.")] = None,
    report: Annotated[Path | None, _option("An HTML page with the signal and the components.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same components.")] = 0,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Remove eye, heart, muscle and mains artifacts from a recording."""
    from nervelane.pipelines.recordings.export import check_name

    choices = {"keep": _numbers(keep, "--keep"), "remove": _numbers(remove, "--remove")}
    check_name(output)
    # Under any other ending, the page could replace the output, or a file that belongs to the recording.
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise NervelaneError(f"--report: {report.name} must end in .html.")
    recording = open_file(file)
    common.check_output(output, report, inputs=[file])
    with common.progress_bar("Cleaning") as progress:
        cleaning = pipelines.clean(
            recording,
            eog=split(eog) or (),
            ecg=split(ecg) or (),
            keep=choices["keep"],
            remove=choices["remove"],
            seed=seed,
            backend=backend,
            progress=progress,
        )
        progress(1.0, "writing")
        cleaning.save(output)
        if report is not None:
            cleaning.save_report(report)
    facts = cleaning.describe()
    common.warn(facts["warnings"])
    if as_json:
        common.print_json(facts)
        return
    common.say(f"Wrote {output}, with {len(facts['removed'])} of {facts['components']} components removed.")
    common.say(cleaning.components.coverage())
    if facts["removed"]:
        headings = ("component", "reason", "score")
        common.print_table(headings, ([each[name] for name in headings] for each in facts["removed"]))
    if report is not None:
        common.say(f"Wrote {report}.")


def _numbers(text: str | None, flag: str) -> list[int]:
    try:
        return [int(item) for item in split(text) or ()]
    except ValueError:
        raise typer.BadParameter("Give the numbers of components, such as 0,3.", param_hint=flag) from None
