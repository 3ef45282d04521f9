"""The analyze commands."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from nervelane import pipelines
from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, Backend, Classes, Report, Settle
from nervelane.service.cli.offline import File, Files
from nervelane.service.cli.reading import Opener, reads_recordings, split

if TYPE_CHECKING:
    from nervelane.pipelines.analysis.findings import Findings

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Find channels, states, synergies or rules."
)

_Found = TypeVar("_Found", bound="Findings")
Recipe = Annotated[
    str | None,
    typer.Option(
        help="A preset or a file, for its windows and filters.",
        show_default="emg-classic, or motor-imagery for EEG",
    ),
]
Choose = Annotated[Literal["channels", "features"], typer.Option(help="Whole channels, or single features.")]
Method = Annotated[Literal["genetic", "rough"], typer.Option(help="A genetic search, or rough entropy.")]
Csv = Annotated[Path | None, typer.Option(help="A CSV file to write the table to.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Level = Annotated[
    float, typer.Option(help="A channel is active above this share of the way from quiet to peak.")
]
MinSupport = Annotated[float, typer.Option(help="The least share of the windows.")]


@app.command()
@reads_recordings
def channels(
    open_file: Opener,
    files: Files,
    budget: Annotated[int, typer.Option(help="The most channels, or features, to keep.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The recipe to write.")] = None,
    recipe: Annotated[
        str | None,
        typer.Option(help="A preset or a file, to search with and write.", show_default="the best preset"),
    ] = None,
    choose: Choose = "channels",
    method: Method = "genetic",
    population: Annotated[int, typer.Option(help="Of the genetic search.")] = 96,
    generations: Annotated[int, typer.Option(help="Of the genetic search.")] = 30,
    penalty: Annotated[float, typer.Option(help="The accuracy that each must add, such as 0.005.")] = 0.0,
    bins: Annotated[int, typer.Option(help="Of each feature, for rough entropy.")] = 4,
    classes: Classes = None,
    settle_s: Settle = 0.0,
    seed: Seed = 0,
    report: Report = None,
    csv: Csv = None,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Choose the best channels or features within a budget, and write them as a recipe."""
    choice = _run(pipelines.analyze_channels, "Searching", **locals())
    if output:
        choice.save_recipe(output)
    if not as_json:
        common.say(
            f"All {len(choice.candidates)} give {choice.all_accuracy:.1%}. Held out: {choice.held_out}."
        )
        if output:
            common.say(f"Wrote {output}. Train it on the same files.")


@app.command()
@reads_recordings
def states(
    open_file: Opener,
    file: File,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The events to write, for train's --events.")
    ] = None,
    states: Annotated[int | None, typer.Option(help="How many.", show_default="the best of 2 to 12")] = None,
    recipe: Recipe = None,
    min_duration_s: Annotated[
        float, typer.Option("--min-duration", help="The shortest event, in seconds.")
    ] = 0.5,
    seed: Seed = 0,
    report: Report = None,
    csv: Csv = None,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Find states of activity in a recording without labels, and write them as events."""
    if output and _flag(open_file, "reps"):
        raise NervelaneError(
            "With --reps, the events' times would not be the file's. Leave out --reps or -o."
        )
    found = _run(pipelines.analyze_states, "Clustering", **locals())
    if output:
        found.save_events(output)
    if output and not as_json:
        common.say(f"Wrote {len(found.events)} events. Train with `--events {output} --rest STATE`.")


@app.command()
@reads_recordings
def synergies(
    open_file: Opener,
    file: File,
    recipe: Recipe = None,
    level: Level = 0.4,
    min_channels: Annotated[int, typer.Option(help="The smallest group.")] = 2,
    min_support: MinSupport = 0.02,
    top: Annotated[int, typer.Option(help="The most synergies to give.")] = 12,
    max_windows: Annotated[int, typer.Option(help="How many windows, evenly spread, are searched.")] = 2000,
    memory_mb: Annotated[int, typer.Option(help="What the search may take on each GPU.")] = 512,
    report: Report = None,
    csv: Csv = None,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Find groups of channels that are active together, and when."""
    _run(pipelines.analyze_synergies, "Biclustering", **locals())


@app.command()
@reads_recordings
def rules(
    open_file: Opener,
    files: Files,
    recipe: Recipe = None,
    level: Level = 0.4,
    min_support: MinSupport = 0.01,
    min_confidence: Annotated[float, typer.Option(help="How often a rule must be right.")] = 0.6,
    max_channels: Annotated[int, typer.Option(help="The most channels in a rule.")] = 3,
    top: Annotated[int, typer.Option(help="The most rules for each class.")] = 12,
    classes: Classes = None,
    settle_s: Settle = 0.0,
    report: Report = None,
    csv: Csv = None,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Find rules from active channels to classes, with their support, confidence and lift."""
    _run(pipelines.analyze_rules, "Mining", **locals())


def _run(
    analysis: Callable[..., _Found],
    title: str,
    open_file: Opener,
    report: Path | None,
    csv: Path | None,
    as_json: bool,
    output: Path | None = None,
    file: Path | None = None,
    files: Sequence[Path] = (),
    **settings: Any,
) -> _Found:
    """Takes all of a command's flags. Those not named here go to the analysis. The caller writes `output`."""
    from nervelane.pipelines.analysis import reports
    from nervelane.pipelines.recordings.events_file import beside

    files, outputs = [file] if file else files, [path for path in (output, report, csv) if path]
    others = (settings["recipe"], _flag(open_file, "events"), *map(beside, files))
    common.check_output(*outputs, inputs=[*files, *(Path(str(other)) for other in others if other)])
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise NervelaneError("Two outputs have the same name. Give each its own.")
    if "classes" in settings:
        settings["classes"] = split(settings["classes"])
    with common.progress_bar(title) as progress:
        recordings = open_file(file) if file else [open_file(each) for each in files]
        found = analysis(recordings, progress=progress, **settings)
    if report:
        found.save_report(report)
    if csv:
        found.save_table(csv)
    description, rows = found.describe(), found.table()
    common.warn(description["warnings"])
    if as_json:
        common.print_json(description)
    elif rows:
        common.print_table(reports.headings(rows[0]), map(reports.cells, rows))
    return found


def _flag(open_file: Opener, name: str) -> object:
    assert isinstance(open_file, functools.partial)
    return open_file.keywords[name]
