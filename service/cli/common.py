"""Flags and output that commands share."""

import contextlib
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nervelane.kernels.errors import NervelaneError

COMPILING = logging.getLogger("nervelane.kernels.backends.compiling")
"""It tells of each kernel that the command waits for. Like any progress, that is only for a terminal."""

Backend = Annotated[
    Literal["auto", "cuda", "cpu"],
    typer.Option(envvar="NERVELANE_BACKEND", help="auto takes CUDA when it works, and else the CPU."),
]
LslScope = Annotated[
    Literal["machine", "lan"] | None,
    typer.Option(
        help="How far LSL discovery reaches. Your own lsl_api.cfg overrides it.", show_default="machine"
    ),
]
DEFAULT_URL = "http://127.0.0.1:8750"
Url = Annotated[str, typer.Option(help="The service's address. NERVELANE_TOKEN has its token.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]
Report = Annotated[Path | None, typer.Option(help="An HTML page to write.")]
Classes = Annotated[str | None, typer.Option(help="The labels to learn, such as T1,T2.", show_default="all")]
Rest = Annotated[
    str | None, typer.Option(help="The class that is sent as the safe label.", show_default="rest")
]
Settle = Annotated[
    float,
    typer.Option(
        "--settle", help="Leave out windows that start less than this many seconds after a change of label."
    ),
]


def print_json(value: Any) -> None:
    """The whole of a command's output with `--json`."""
    print(json.dumps(value))


def print_json_line(value: Any) -> None:
    """One of many. It is ASCII, since JSON by itself leaves some control characters as they are."""
    from pydantic_core import to_json

    sys.stdout.buffer.write(to_json(value, ensure_ascii=True) + b"\n")


def say(*lines: str) -> None:
    """The command's output. Commands print only through this module, so that no name steers the terminal."""
    print(*map(_plain, lines), sep="\n", flush=True)


def note(text: str) -> None:
    """Tell the user something, without mixing it into the command's output."""
    print(_plain(text), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    """Note each as a warning."""
    for warning in warnings:
        note(f"Warning: {warning}")


class NoteFormatter(logging.Formatter):
    """Logs a message as `note` prints it."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return _plain(record.message)


def _plain(value: object) -> str:
    from nervelane.pipelines.common.settings import printable

    return printable(str(value))


def check_output(*outputs: Path | None, inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any long work, an output that can't be written or would replace an input."""
    for output in filter(None, outputs):
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise NervelaneError(f"{output} is one of the inputs. Choose another name for the output.")
        if output.is_dir() or not output.parent.is_dir():
            raise NervelaneError(f"Can't write {output}: it must be a file in a folder that exists.")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, as_note: bool = False) -> None:
    """Cells are printed as they are: a stream's name is never taken for markup."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(_plain(heading)), overflow="fold") for heading in headings)
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*(Text(_plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 240, stderr=as_note).print(table)


def print_confusion(
    classes: Sequence[str], confusion: Sequence[Sequence[int]], *, as_note: bool = False
) -> None:
    """The columns go by number, since names would make them too wide."""
    rows = [(f"{number}: {classes[number]}", *row) for number, row in enumerate(confusion)]
    print_table(("true \\ predicted", *map(str, range(len(rows)))), rows, as_note=as_note)


@contextlib.contextmanager
def progress_bar(title: str, *, hidden: bool = False) -> Iterator[Callable[[float, str], None]]:
    """A bar on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (
        TextColumn(title, markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
    )
    hidden |= not sys.stderr.isatty()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=hidden, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=1)

        def show_in_the_bar(record: logging.LogRecord) -> bool:
            bar.update(task, description=_plain(record.getMessage()))
            return hidden

        COMPILING.addFilter(show_in_the_bar)
        try:
            yield lambda share, step: bar.update(task, completed=share, description=_plain(step))
        finally:
            COMPILING.removeFilter(show_in_the_bar)
