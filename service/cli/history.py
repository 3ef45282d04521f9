"""The command `history`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common
from nervelane.service.cli.common import DEFAULT_URL, AsJson, Report, Url

_Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day, which is included.")]


def history(
    pipeline: Annotated[
        str, typer.Argument(help="A pipeline of a running service. It may have been deleted.")
    ],
    since: _Day = None,
    until: _Day = None,
    report: Report = None,
    csv: Annotated[Path | None, typer.Option(help="Write every figure to this CSV file.")] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete all of it, after writing any file.")
    ] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show, export or delete a pipeline's history of use."""
    from nervelane.pipelines.common.atomic import save
    from nervelane.pipelines.common.settings import listed
    from nervelane.service.cli.remote import remote

    if delete and (since or until):
        raise NervelaneError("--delete deletes all days. Leave --since and --until out.")
    files = {name: path for name, path in (("report.html", report), ("days.csv", csv)) if path}
    for path in files.values():
        common.check_output(path)
    span = {name: day.date().isoformat() for name, day in (("since", since), ("until", until)) if day}
    with remote(url) as service:
        if pipeline not in (names := [each["name"] for each in service.call("GET", "/history")]):
            raise NervelaneError(
                f'There is no history of "{pipeline}". There is one of: {listed(names) or "none"}.'
            )
        days = service.call("GET", f"/history/{pipeline}", params=span)
        for name, path in files.items():
            save(
                service.http.get(f"/v1/history/{pipeline}/{name}", params=span).raise_for_status().content,
                path,
            )
            common.note(f"Wrote {path}.")
        if delete:
            service.call("DELETE", f"/history/{pipeline}")
            common.note(f'Deleted the history of "{pipeline}".')
    if as_json:
        common.print_json(days)
    elif not (files or delete):
        rows = [
            (
                day["day"],
                *(f"{day[key] / 3600:.1f}" for key in ("worn_s", "asleep_s", "disarmed_s")),
                sum(each["count"] for each in day["commands"].values()),
                "-" if day["drift"] is None else f"{day['drift']:.2f}",
                len(day["calibrations"]),
            )
            for day in days
        ]
        common.print_table(
            ("Day", "Hours worn", "Asleep", "Disarmed", "Commands", "Drift", "Calibrations"), rows
        )
