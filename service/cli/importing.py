"""Commands for training in another library: export-features and import-model."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nervelane import pipelines
from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common, offline
from nervelane.service.cli.common import AsJson, Backend
from nervelane.service.cli.offline import Background, Files, ModelOutput, RestGate, Training, trains
from nervelane.service.cli.reading import Opener, reads_recordings, split


@reads_recordings
@trains
def export_features(
    training: Training,
    open_file: Opener,
    source: Annotated[
        str,
        typer.Argument(
            help="A preset or a recipe to fit, or a model or an earlier export whose features are kept."
        ),
    ],
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz file to write.")],
    csv: Annotated[Path | None, typer.Option(help="Also write the table as CSV.")] = None,
    windows: Annotated[bool, typer.Option(help="Also write the filtered windows, for a network.")] = False,
    background: Background = None,
    rest_gate: RestGate = None,
    as_json: AsJson = False,
) -> None:
    """Write the features, windows and labels of recordings, to train on elsewhere."""
    if output.suffix.lower() != ".npz" or (csv and csv.resolve() == output.resolve()):
        raise NervelaneError(
            "The output must be an .npz file, which import-model needs later. "
            "For a table too, add --csv OUT.csv."
        )
    recordings = [open_file(file) for file in files]
    recipe = source if rest_gate is None else offline.recipe_of(source, rest_gate)
    common.check_output(output, csv, inputs=[Path(source), *files, *(background or ())])
    others = offline.open_background(open_file, background)
    with common.progress_bar("Computing features") as progress:
        table = pipelines.export_features(
            recipe, recordings, background=others, windows=windows, progress=progress, **training
        )
    table.save(output)
    if csv:
        table.save_csv(csv)
    if as_json:
        common.print_json(table.describe())
        return
    names = ", ".join(f"{n}: {name}" for n, name in enumerate(table.class_names or table.target_names))
    held = [f"{table.features.shape[1]} features"] * bool(table.features.size)
    if table.windows is not None:
        held.insert(0, "{1} channels × {2} samples".format(*table.windows.shape))
    common.say(
        f"Wrote {output}: {len(table.features)} windows of {', and of '.join(held)}. "
        f"The {'labels' if table.class_names else 'targets'} are {names}."
    )


def import_model(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="An ONNX network, or trees from XGBoost (JSON or UBJ) or LightGBM (text). "
            "A regression may have trees for each target."
        ),
    ],
    features: Annotated[Path, typer.Option(help="The file from export-features that it was trained on.")],
    output: ModelOutput,
    classes: Annotated[
        str | None, typer.Option(help="The classes of its labels 0, 1 and so on.", show_default="as exported")
    ] = None,
    check: Annotated[bool, typer.Option(help="Refuse a model that doesn't fit the exported rows.")] = True,
    beside: Annotated[
        Path | None, typer.Option(help="Join the vote of this model, from which the features were exported.")
    ] = None,
    weight: Annotated[float, typer.Option(help="The new member's say in that vote.")] = 1.0,
    outputs: Annotated[
        Literal["logits", "probabilities"] | None,
        typer.Option(help="What a network's scores are.", show_default="told from the rows"),
    ] = None,
    samples_first: Annotated[
        bool,
        typer.Option(
            "--samples-first", help="The network takes (samples, channels), and its shapes don't show it."
        ),
    ] = False,
    new_last_layer: Annotated[
        bool,
        typer.Option(
            "--new-last-layer", help="Fit a new last layer to the exported rows, on the network's embedding."
        ),
    ] = False,
    backend: Backend = "auto",
    as_json: AsJson = False,
) -> None:
    """Make a model of a network or of trees that were trained on exported features."""
    common.check_output(output, inputs=[*files, features, *filter(None, [beside])])
    model = pipelines.import_model(
        files,
        features,
        classes=split(classes),
        check=check,
        backend=backend,
        beside=beside,
        weight=weight,
        outputs=outputs,
        samples_first=samples_first,
        new_last_layer=new_last_layer,
    )
    offline.save(model, output, as_json)
