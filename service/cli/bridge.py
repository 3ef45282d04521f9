"""The bridge commands."""

import contextlib
from typing import Annotated, Any

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import ending
from nervelane.service.cli import common
from nervelane.service.cli.common import LslScope

app = typer.Typer(no_args_is_help=True, help="Publish a board that has no LSL program as a stream.")

_Name = Annotated[
    str | None, typer.Option(help="The stream's name.", show_default="the board's or the port's")
]
_Labels = Annotated[str | None, typer.Option(help="Names with commas between, in place of the board's.")]


@app.command()
def brainflow(
    board: Annotated[str | None, typer.Argument(help="Such as cyton, muse-2 or synthetic.")] = None,
    port: Annotated[str | None, typer.Option(help="The serial port of the board or its dongle.")] = None,
    name: _Name = None,
    labels: _Labels = None,
    mac_address: Annotated[str, typer.Option(help="Of a Bluetooth board.")] = "",
    serial_number: Annotated[str, typer.Option(help="To choose among several.")] = "",
    ip_address: Annotated[str, typer.Option(help="Of a board on the network.")] = "",
    ip_port: Annotated[int, typer.Option(min=0, max=65535, help="The same.")] = 0,
    lists: Annotated[bool, typer.Option("--list", help="Only name the boards.")] = False,
    lsl_scope: LslScope = None,
) -> None:
    """Publish the EEG or EMG of a board that BrainFlow drives."""
    if lists:
        from nervelane.pipelines.bridges.brainflow_board import boards

        common.say(*sorted(boards()))
        return
    if board is None:
        raise NervelaneError("Name the board. --list names them all.")
    more = {
        "mac_address": mac_address,
        "serial_number": serial_number,
        "ip_address": ip_address,
        "ip_port": ip_port,
    }
    _run(
        {"kind": "brainflow", "board": board, "port": port, "labels": labels}, name or board, lsl_scope, more
    )


@app.command()
def serial(
    port: Annotated[str, typer.Argument(help="Such as /dev/ttyACM0 or COM3.")],
    baud: Annotated[int, typer.Option(help="As in the sketch's Serial.begin.")] = 115_200,
    rate: Annotated[float | None, typer.Option(help="Lines a second.", show_default="measured")] = None,
    unit: Annotated[
        str | None, typer.Option(help="V, mV, uV, or a step such as 4.88uV.", show_default="counts")
    ] = None,
    name: _Name = None,
    labels: _Labels = None,
    lsl_scope: LslScope = None,
) -> None:
    """Publish a board that prints a line of numbers for each sample, such as an Arduino."""
    fields = {"kind": "serial", "port": port, "baud": baud, "rate_hz": rate, "unit": unit, "labels": labels}
    _run(fields, name or port.rpartition("/")[2], lsl_scope, {})


def _run(fields: dict[str, Any], name: str, lsl_scope: str | None, parameters: dict[str, Any]) -> None:
    from pydantic import TypeAdapter

    from nervelane.pipelines.bridges.bridge import Bridge
    from nervelane.pipelines.bridges.process import board_of
    from nervelane.pipelines.bridges.settings import AnyBridge, Health, news
    from nervelane.pipelines.common.settings import validating
    from nervelane.pipelines.lsl import library

    library.set_scope(lsl_scope)
    with validating():
        settings: AnyBridge = TypeAdapter(AnyBridge).validate_python(fields)
    told = Health()

    def tell(health: Health) -> None:
        nonlocal told
        for line in news(name, told, health):
            common.note(line)
        told = health

    ending.on_request()
    with contextlib.suppress(KeyboardInterrupt):
        Bridge(board_of(settings, parameters), name, tell).run()
