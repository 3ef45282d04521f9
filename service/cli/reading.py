"""The flags that every command which reads recordings shares."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import typer

from nervelane import pipelines

Opener: TypeAlias = Callable[..., "pipelines.Recording"]
Command: TypeAlias = Callable[..., None]


def split(text: str | None) -> list[str] | None:
    """A comma-separated flag as a list."""
    return None if text is None else [item.strip() for item in text.split(",")]


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def _opener(
    rate_hz: Annotated[
        float | None, _flag("--rate", "The sampling rate in Hz, in place of the file's.")
    ] = None,
    unit: Annotated[
        str | None,
        _flag("--unit", "The unit of the file's values: V, mV, uV, counts, or a step such as 0.195uV."),
    ] = None,
    channels: Annotated[str | None, _flag("--channels", "Names, or columns from 0: C3,C4 or 0-63.")] = None,
    label_column: Annotated[str | None, _flag("--label-column", "The column that holds the labels.")] = None,
    reps: Annotated[str | None, _flag("--reps", "Repetitions, from 0: 0-3, 1- or 0,2.")] = None,
    kept_labels: Annotated[
        str | None, _flag("--labels", "The labels to keep, with new names if you like: 769=left,770=right.")
    ] = None,
    events_file: Annotated[
        Path | None, _flag("--events", "A table of labels with onset, duration and trial_type, as in BIDS.")
    ] = None,
    event_duration: Annotated[
        str | None, _flag("--event-duration", "How long markers and triggers last: seconds, or next.")
    ] = None,
    target_columns: Annotated[
        str | None, _flag("--targets", "Columns of continuous values to regress on.")
    ] = None,
    xdf_stream: Annotated[
        str | None, _flag("--stream", "The signal in an XDF file: its name, number, source id or type.")
    ] = None,
    variable: Annotated[str | None, _flag("--variable", "The signal in a MATLAB or NumPy file.")] = None,
    name_pattern: Annotated[
        str | None, _flag("--pattern", "The names of the files in a folder: R_{rep}_C_{label}.csv.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, _flag("--decimal", "The decimal mark of a text file: a point or a comma.")
    ] = None,
) -> Opener:
    return functools.partial(
        pipelines.read_recording,
        rate_hz=rate_hz,
        unit=unit,
        channels=split(channels),
        label_column=label_column,
        reps=reps,
        labels=split(kept_labels),
        events=events_file,
        event_duration_s=_duration(event_duration),
        targets=split(target_columns),
        stream=xdf_stream,
        variable=variable,
        pattern=name_pattern,
        decimal=decimal,
    )


def _duration(text: str | None) -> float | Literal["next"] | None:
    if text is None:
        return None
    if text == "next":
        return "next"
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise typer.BadParameter("Give a number of seconds above 0, or next.", param_hint="--event-duration")


def flag_group(group: Callable[..., object]) -> Callable[[Command], Command]:
    """A decorator. The command takes the group's flags, and gets what that returns as its first argument."""
    flags = inspect.signature(group).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(*others: object, **arguments: Any) -> None:
            command(group(**{name: arguments.pop(name) for name in flags}), *others, **arguments)

        _, *parameters = *inspect.signature(command).parameters.values(), *flags.values()
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


reads_recordings = flag_group(_opener)
