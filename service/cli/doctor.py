"""The doctor command."""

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
