"""Commands that make a machine ready: doctor and compile."""

from typing import Annotated

import typer

from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, LslScope


def doctor(lsl_scope: LslScope = None, as_json: AsJson = False) -> None:
    """Check what works on this machine, and say how to mend the rest."""
    from nervelane.pipelines.lsl import library
    from nervelane.service.cli.checkup import check_all

    library.set_scope(lsl_scope)
    findings = check_all()
    if as_json:
        common.print_json([finding._asdict() for finding in findings])
    else:
        common.print_table(
            ("", "", ""), ((finding.status, finding.check, finding.detail) for finding in findings)
        )
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)


def compile(
    every: Annotated[
        bool, typer.Option("--all", help="Also those that the usual presets don't use.")
    ] = False,
) -> None:
    """Compile the CPU's kernels now, so that no first use waits for them."""
    from nervelane.service.cli.checkup import compile_for

    with common.progress_bar("Compiling") as progress:
        done = compile_for("cpu", every=every, progress=progress)
    common.say(done)
