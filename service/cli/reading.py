"""The flags that every command which reads recordings shares."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

if TYPE_CHECKING:
    from nervelane.pipelines import Recording

Opener: TypeAlias = Callable[[Path], "Recording"]

_PANEL = "Reading recordings"


def split(text: str | None) -> list[str] | None:
    """A comma-separated flag as a list."""
    return None if text is None else [item.strip() for item in text.split(",")]


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=_PANEL, show_default=False)


def _opener(
    rate_hz: Annotated[
        float | None, _flag("--rate", "The sampling rate in Hz, in place of the file's.")
    ] = None,
    unit: Annotated[
        str | None, _flag("--unit", "The unit of the file's values: V, mV, uV or counts.")
    ] = None,
    channels: Annotated[str | None, _flag("--channels", "Names, or columns from 0: C3,C4 or 0-63.")] = None,
    label_column: Annotated[str | None, _flag("--label-column", "The column that holds the labels.")] = None,
    reps: Annotated[str | None, _flag("--reps", "Repetitions, from 0: 0-3, 1- or 0,2.")] = None,
) -> Opener:
    from nervelane.pipelines import read_recording

    return functools.partial(
        read_recording,
        rate_hz=rate_hz,
        unit=unit,
        channels=split(channels),
        label_column=label_column,
        reps=reps,
    )


def reads_recordings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags. It gets them as its first parameter, `open_file`."""
    flags = inspect.signature(_opener).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        command(_opener(**{name: arguments.pop(name) for name in flags}), **arguments)

    parameters = [*own, *flags.values()]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
