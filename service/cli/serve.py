"""The serve command."""

from pathlib import Path
from typing import Annotated

import typer

from nervelane.service.cli.common import Backend, LslScope
from nervelane.service.cli.study import Scheduler


def serve(
    host: Annotated[
        str | None, typer.Option(help="Any address but loopback needs a token.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(show_default="8750")] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(help="Where models and pipelines are kept.", show_default="the user's data folder"),
    ] = None,
    backend: Backend = "auto",
    lsl_scope: LslScope = None,
    scheduler: Scheduler = None,
    token: Annotated[
        str | None,
        typer.Option(help="What clients must send. NERVELANE_TOKEN keeps it out of the process list."),
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    allowed_hosts: Annotated[
        list[str] | None, typer.Option("--allow-host", help="Another name that clients use for the service.")
    ] = None,
    allowed_origins: Annotated[
        list[str] | None, typer.Option("--allow-origin", help="A web origin whose pages may use the service.")
    ] = None,
    allowed_ports: Annotated[
        list[str] | None,
        typer.Option("--allow-port", help="A serial port, or a wireless board, that it may open."),
    ] = None,
    log_format: Annotated[str | None, typer.Option(help="text or json.", show_default="text")] = None,
    log_level: Annotated[
        str | None, typer.Option(help="debug, info, warning or error.", show_default="info")
    ] = None,
) -> None:
    """Run the service. Each flag can also be set in the environment: see docs/deployment.md."""
    flags = dict(locals())
    from nervelane.pipelines.lsl import library
    from nervelane.service.app.server import Server
    from nervelane.service.common import logs
    from nervelane.service.common.config import load_config

    library.set_scope(flags.pop("lsl_scope"))
    config = load_config(**flags)
    with logs.configured(config.log_format, config.log_level):
        Server(config).run()
