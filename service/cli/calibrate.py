"""The commands calibrate and simulate."""

import contextlib
import re
import signal
import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common
from nervelane.service.cli.common import DEFAULT_URL, AsJson, LslScope, Url
from nervelane.service.cli.reading import split

if TYPE_CHECKING:
    from nervelane.service.remote import Remote


class Person(StrEnum):
    emg = "emg"
    motor_imagery = "motor-imagery"
    ssvep = "ssvep"


def simulate(
    name: Annotated[str, typer.Option(help="The stream's name.")] = "simulated",
    preset: Annotated[Person, typer.Option(help="The preset that the signal is for.")] = Person.emg,
    channels: Annotated[
        int | None, typer.Option(min=2, max=1024, help="Of the armband.", show_default="8")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the noise and the effort.")] = 1,
    lsl_scope: LslScope = None,
) -> None:
    """Be a simulated amplifier on LSL, whose wearer follows the service's cues."""
    from nervelane.pipelines.lsl import library
    from nervelane.pipelines.simulation.emg import SimulatedEmg
    from nervelane.pipelines.simulation.presets import amplifier_for
    from nervelane.pipelines.simulation.wearer import Wearer

    if channels is not None and preset != Person.emg:
        raise NervelaneError("Only the armband takes --channels.")
    library.set_scope(lsl_scope)
    amplifier = amplifier_for(preset.value, seed) if channels is None else SimulatedEmg(seed, channels)
    assert amplifier is not None
    wearer = Wearer(amplifier, name)
    common.note(
        f'Stream "{name}" is simulated: {len(amplifier.channels)} channels at {amplifier.rate_hz:g} Hz. '
        f"Without cues, its wearer goes through {', '.join(amplifier.classes)}. Ctrl-C ends it."
    )
    with contextlib.suppress(KeyboardInterrupt):
        wearer.play()


def calibrate(
    pipeline: Annotated[str, typer.Argument(help="A pipeline of a running service.", show_default=False)],
    gestures: Annotated[
        str | None, typer.Option(help="Such as fist,open. Rest comes before each.", show_default=False)
    ] = None,
    stream: Annotated[str | None, typer.Option(help="The LSL stream, if the pipeline is new.")] = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Adapt the pipeline's model, with its own gestures.")
    ] = False,
    repetitions: Annotated[int | None, typer.Option(show_default="3; 1 with --recalibrate")] = None,
    hold: Annotated[float, typer.Option(help="Seconds for each gesture.")] = 3.0,
    pause: Annotated[float, typer.Option(help="Seconds of rest before each.")] = 2.0,
    reaction: Annotated[float, typer.Option(help="Seconds at each cue's start that get no label.")] = 0.7,
    markers: Annotated[str | None, typer.Option(help="Take the cues from your own LSL stream.")] = None,
    rest: Annotated[str | None, typer.Option(help="The label of rest.", show_default="rest")] = None,
    recipe: Annotated[str | None, typer.Option(help="A preset or a file.", show_default="emg")] = None,
    model: Annotated[
        str | None, typer.Option(help="The new model's name.", show_default="the pipeline's, with the time")
    ] = None,
    go_live: Annotated[
        bool, typer.Option("--go-live", help="Swap the model in and arm the pipeline, without asking.")
    ] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Cue the wearer, record, train and go live, through a running service."""
    from nervelane.pipelines.recipes.loading import load_recipe
    from nervelane.service.calibration import terminal
    from nervelane.service.remote import remote
    from nervelane.service.store.folder import NAME_PATTERN

    if recalibrate and (gestures or recipe or rest):
        raise NervelaneError("--recalibrate keeps the model's gestures and recipe. Leave those flags out.")
    if not (recalibrate or gestures or markers):
        raise NervelaneError("Give --gestures, such as fist,open, or --markers, or --recalibrate.")
    model = model or f"{pipeline[:40]}-{time.strftime('%Y%m%d-%H%M%S')}"
    if bad := next((name for name in (pipeline, model) if not re.fullmatch(NAME_PATTERN, name)), None):
        raise NervelaneError(f'"{bad}" is not a name. Use up to 64 letters, digits, dots and dashes.')
    chosen = load_recipe(recipe or "emg")
    if chosen.regressors or chosen.epochs:
        raise NervelaneError("Cues calibrate held gestures. For this recipe, use `record` and `train`.")
    repetitions = repetitions if repetitions is not None else 1 if recalibrate else 3
    plan: dict[str, Any] = {"gestures": split(gestures), "repetitions": repetitions}
    plan |= {"markers": markers and {"name": markers}, "rest": rest or "rest"}
    plan |= {"hold_s": hold, "rest_s": pause, "reaction_s": reaction}
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with remote(url, "Any recording stays on the service.") as service:
        models = {each["name"]: each for each in service.call("GET", "/models")}
        if model in models:
            raise NervelaneError(f'The service has a model "{model}". Choose another name with --model.')
        status = terminal.pipeline_with_signal(service, pipeline, stream)
        if recalibrate:
            if not status["classes"]:
                raise NervelaneError(f'Pipeline "{pipeline}" runs no classifier to recalibrate.')
            rest = models[status["model"]]["rest"] or "rest"
            plan |= {"gestures": [name for name in status["classes"] if name != rest], "rest": rest}
        recording = terminal.record_cues(service, pipeline, plan, common.note)
        job: dict[str, Any] = {"recordings": [recording]}
        results: dict[str, Any]
        if recalibrate:
            adapted = _run(
                service, job | {"kind": "adapt", "pipeline": pipeline, "model": model, "swap": False}
            )
            results, is_advised = {"adaptation": adapted}, adapted["is_better"]
            for line in (*adapted["warnings"], adapted["comparison"]):
                common.note(line)
        else:
            job |= {"recipe": chosen.model_dump(mode="json"), "rest": rest}
            _run(service, job | {"kind": "train", "model": model})
            results, is_advised = {"held_out": _held_out(service, job, repetitions)}, True
        is_live = (go_live and is_advised) or terminal.agrees(f'Go live with "{model}"? The hand may move.')
        if is_live:
            service.call("PATCH", f"/pipelines/{pipeline}", json={"model": model})
            service.call("POST", f"/pipelines/{pipeline}/arm")
    if as_json:
        common.print_json({"recording": recording, "model": model, "live": is_live, **results})
    elif is_live:
        print(f'Pipeline "{pipeline}" is armed, with model "{model}".')
    else:
        print(f'Model "{model}" is stored. Pipeline "{pipeline}" stays disarmed, and keeps what it ran.')


def _run(service: "Remote", job: dict[str, Any]) -> dict[str, Any]:
    with common.progress_bar(job["kind"].replace("_", "-").capitalize()) as progress:
        return service.result(service.call("POST", "/jobs", json=job), progress)


def _held_out(service: "Remote", job: dict[str, Any], repetitions: int) -> dict[str, Any] | None:
    if repetitions < 2:
        common.note("With one repetition, nothing is left to check the model on.")
        return None
    score = _run(service, job | {"kind": "cross_validate"})
    common.note(f"On held-out repetitions, {score['balanced_accuracy']:.1%} of the windows are right.")
    rows = [(f"{number} {score['classes'][number]}", *row) for number, row in enumerate(score["confusion"])]
    common.print_table(("true \\ predicted", *map(str, range(len(rows)))), rows, as_note=True)
    return score
