"""The command `share`."""

from nervelane import pipelines
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson
from nervelane.service.cli.offline import ModelFile, ModelOutput


def share(model: ModelFile, output: ModelOutput, as_json: AsJson = False) -> None:
    """Write a copy of a model to pass on: it decides alike, and holds none of the wearer's signal."""
    copy = pipelines.load_model(model).shareable()
    common.check_output(output, inputs=[model])
    pipelines.save_model(copy, output)
    if as_json:
        common.print_json(copy.describe())
    else:
        common.say(f"Wrote {output}, without the wearer's signal. It can't be adapted, so keep {model} too.")
