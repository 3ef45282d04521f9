"""`nervelane explain`."""

from typing import Annotated

import typer

from nervelane import pipelines
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson
from nervelane.service.cli.offline import ModelFile


def explain(
    model: ModelFile,
    top: Annotated[int, typer.Option(min=1, help="How many features to list. --json has them all.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show the features that matter to a model's trees, and a decision tree's rules."""
    from nervelane.pipelines.models.explanation import explain_members

    members = explain_members(pipelines.load_model(model))
    if as_json:
        common.print_json({"classifiers": members})
        return
    for member in members:
        common.say(f"{member['key']} ({member['stage']})")
        if member["importance"] is None:
            common.say("It has no trees that were grown here, so there is nothing to show.", "")
            continue
        shares = [(name, f"{share:.1%}") for name, share in member["importance"].items()]
        common.print_table(("Feature", "Importance"), shares[:top])
        common.say(*(["", *member["rules"].split("\n"), ""] if member["rules"] else []))
