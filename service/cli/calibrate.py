"""The calibrate command."""

import itertools
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common import ending
from nervelane.service.cli import common
from nervelane.service.cli.common import DEFAULT_URL, AsJson, Url
from nervelane.service.cli.offline import Joint, recipe_of
from nervelane.service.cli.reading import split

if TYPE_CHECKING:
    from nervelane.service.cli.remote import Remote


def calibrate(
    pipeline: Annotated[str, typer.Argument(help="A pipeline of a running service.")],
    gestures: Annotated[str | None, typer.Option(help="Such as fist,open. Rest comes before each.")] = None,
    stream: Annotated[str | None, typer.Option(help="The LSL stream, if the pipeline is new.")] = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Adapt the pipeline's model, with its own gestures.")
    ] = False,
    joint: Joint = None,
    add: Annotated[str | None, typer.Option(help="Add these gestures to the pipeline's model.")] = None,
    redo: Annotated[str | None, typer.Option(help="Teach it these gestures anew.")] = None,
    levels: Annotated[
        str | None,
        typer.Option(help="For a regression: the efforts to follow, in %.", show_default="100,50,25,75"),
    ] = None,
    order: Annotated[Literal["random", "listed"], typer.Option(help="Of the gestures.")] = "random",
    positions: Annotated[
        str | None, typer.Option(help="How to hold the arm, in turn, or none.", show_default="three for EMG")
    ] = None,
    efforts: Annotated[
        str | None,
        typer.Option(help="How hard, in turn, or none.", show_default="as usual,gently,firmly for EMG"),
    ] = None,
    repetitions: Annotated[int | None, typer.Option(show_default="3; 8 if brief; 1 to recalibrate")] = None,
    hold: Annotated[float, typer.Option(help="Seconds for each gesture.")] = 3.0,
    pause: Annotated[float, typer.Option(help="Seconds of rest before each.")] = 2.0,
    reaction: Annotated[float, typer.Option(help="Seconds at each cue's start that get no label.")] = 0.7,
    everyday: Annotated[
        float | None,
        typer.Option(
            help="Seconds of other things at the end. Alone, it adds to what the model knows of them.",
            show_default="90 for EMG; 0 with --recalibrate",
        ),
    ] = None,
    markers: Annotated[str | None, typer.Option(help="Take the cues from your own LSL stream.")] = None,
    rest: Annotated[str | None, typer.Option(help="The label of rest.", show_default="rest")] = None,
    recipe: Annotated[str | None, typer.Option(help="A preset or a file.", show_default="emg")] = None,
    model: Annotated[
        str | None, typer.Option(help="The new model's name.", show_default="the pipeline's, with the time")
    ] = None,
    go_live: Annotated[
        bool, typer.Option("--go-live", help="Swap in and arm without asking, if the model checks out.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="An .xdf file for a copy of the recording, unless it is refused."
        ),
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Cue the wearer, record, train and go live, through a running service."""
    from nervelane.pipelines.common.atomic import save
    from nervelane.pipelines.common.settings import listed
    from nervelane.pipelines.evaluation.fitness import REMEDY
    from nervelane.pipelines.recipes.joints import movements_of
    from nervelane.service.cli import terminal
    from nervelane.service.cli.remote import remote
    from nervelane.service.store.folder import NAME_PATTERN

    changes = {key: names for key, names in (("add", split(add)), ("redo", split(redo))) if names}
    if recalibrate and (gestures or recipe or rest or joint or changes):
        raise NervelaneError("--recalibrate keeps the model's gestures and recipe. Leave those flags out.")
    if changes and (gestures or recipe or rest or joint or everyday):
        raise NervelaneError(
            "--add and --redo keep the model's other gestures and its recipe. Leave those flags out."
        )
    if not (recalibrate or gestures or markers or everyday or joint or changes):
        raise NervelaneError("Give --gestures, such as fist,open, or --markers, --recalibrate or --everyday.")
    adapts = recalibrate or not (gestures or markers or joint or changes)
    model = model or f"{pipeline[:40]}-{time.strftime('%Y%m%d-%H%M%S')}"
    if bad := next((name for name in (pipeline, model) if not re.fullmatch(NAME_PATTERN, name)), None):
        raise NervelaneError(f'"{bad}" is not a name. Use up to 64 letters, digits, dots and dashes.')
    if output:
        common.check_output(output)
        if output.exists() or output.suffix != ".xdf":
            raise NervelaneError(f"Can't write {output}: give -o a new name that ends in .xdf.")
    chosen = recipe_of(recipe or ("emg-joints" if joint else "emg"), None, joint)
    if chosen.epochs or chosen.forces or (chosen.regressors and markers):
        raise NervelaneError("Cues calibrate held gestures. For this recipe, use `record` and `train`.")
    repetitions = repetitions if repetitions is not None else 1 if recalibrate else 8 if chosen.brief else 3
    if chosen.joints == {}:
        raise NervelaneError("Name the joints and their movements, as in --joint wrist=flexion,extension.")
    if levels and not (chosen.regressors or recalibrate):
        raise NervelaneError("--levels is for a regression, such as --recipe emg-proportional.")
    cued = [*movements_of(chosen.joints or {}), *(split(gestures) or ()), *itertools.chain(*changes.values())]
    plan: dict[str, Any] = {
        "gestures": [*dict.fromkeys(cued)] or None,
        "repetitions": repetitions,
        "order": order,
    }
    for key, given in (("positions", positions), ("efforts", efforts)):
        plan[key] = () if given == "none" else split(given)
    if chosen.regressors:
        plan["levels"] = _shares(levels)
    plan |= {"markers": markers and {"name": markers}, "rest": rest or "rest"}
    plan |= {"hold_s": hold, "rest_s": pause, "reaction_s": reaction}
    plan["everyday_s"] = everyday or 0 if recalibrate or changes or chosen.rest_gate is False else everyday
    if chosen.brief:  # The gesture comes at once, and is soon over.
        plan["reaction_s"] = 0
    ending.on_request()

    with remote(url, "Any recording stays on the service.") as service:
        models = {each["name"]: each for each in service.call("GET", "/models")}
        if model in models:
            raise NervelaneError(f'The service has a model "{model}". Choose another name with --model.')
        status = terminal.pipeline_with_signal(service, pipeline, stream)
        if adapts and not (recalibrate or (status["model"] and models[status["model"]]["rest_gate"])):
            raise NervelaneError(
                f'Pipeline "{pipeline}" runs no model with a rest gate to learn the activity.'
            )
        if recalibrate or changes:
            plan |= _for_running(pipeline, models.get(status["model"]), plan, changes, levels)
        recording = terminal.record_cues(service, pipeline, plan)
        stays = f'Pipeline "{pipeline}" stays disarmed, and keeps what it ran.'
        job: dict[str, Any] = {"recordings": [recording]}
        results: dict[str, Any]
        if changes:
            job |= {"kind": "gestures", "pipeline": pipeline, "model": model, "swap": False, **changes}
            changed = _run(service, job)
            for line in (*changed["warnings"], *(each["advice"] for each in changed["neighbours"])):
                common.note(line)
            if changed["unfit"]:
                raise NervelaneError(f"{changed['unfit']} {stays}")
            results, is_advised = (
                {"change": changed},
                not any(e["is_too_near"] for e in changed["neighbours"]),
            )
        elif adapts:
            job |= {"kind": "adapt", "pipeline": pipeline, "model": model, "swap": False}
            try:
                adapted = _run(service, job)
            except NervelaneError as error:
                raise NervelaneError(f"{error} {stays}") from None
            results, is_advised = {"adaptation": adapted}, adapted["is_better"]
            for line in (*adapted["warnings"], adapted["comparison"]):
                common.note(line)
            if adapted["mixed_up"]:
                raise NervelaneError(
                    f"{listed(adapted['mixed_up'])} seem mixed up. Calibrate again. "
                    f'If they were made as cued, model "{model}" has learned them so. {stays}'
                )
        else:
            job |= {"recipe": chosen.model_dump(mode="json"), "rest": rest}
            score = _held_out(service, job)
            if score and score["unfit"]:
                raise NervelaneError(f"{score['unfit']} {REMEDY} {stays}")
            common.warn(_run(service, job | {"kind": "train", "model": model})["warnings"])
            results, is_advised = {"held_out": score}, score is not None
        if output:
            save(service.http.get(f"/v1/recordings/{recording}/file").raise_for_status().content, output)
        is_live = (go_live and is_advised) or terminal.agrees(f'Go live with "{model}"? The hand may move.')
        if go_live and not (is_live or adapts or changes):
            raise NervelaneError(
                f'Model "{model}" is stored, but is unchecked, so it did not go live. '
                f"Calibrate with two repetitions or more. {stays}"
            )
        if is_live:
            service.call("PATCH", f"/pipelines/{pipeline}", json={"model": model})
            service.call("POST", f"/pipelines/{pipeline}/arm")
    if as_json:
        common.print_json({"recording": recording, "model": model, "live": is_live, **results})
    elif is_live:
        common.say(f'Pipeline "{pipeline}" is armed, with model "{model}".')
    else:
        common.say(f'Model "{model}" is stored. {stays}')


def _shares(levels: str | None) -> list[float]:
    try:
        return [float(level.rstrip("%")) / 100 for level in split(levels or "100,50,25,75") or ()]
    except ValueError:
        raise NervelaneError("Give --levels as percentages, such as 100,50,25.") from None


def _for_running(
    pipeline: str,
    model: dict[str, Any] | None,
    plan: dict[str, Any],
    changes: dict[str, Any],
    levels: str | None,
) -> dict[str, Any]:
    """What the pipeline's own model asks of the plan. A mistake shows before the wearer has done anything."""
    from nervelane.pipelines.recipes.joints import AND

    if model is not None and not model["classes"] and not changes:
        if all(each["range"] == [0, 1] for each in model["controls"].values()):
            return {
                "gestures": [*model["controls"]],
                "levels": _shares(levels),
                "repetitions": max(plan["repetitions"], 2),
            }
        raise NervelaneError("Cues can't give the targets that this model learned. Use `record` and `adapt`.")
    if model is None or not model["classes"]:
        raise NervelaneError(f'Pipeline "{pipeline}" runs no classifier to recalibrate.')
    classes, own = model["classes"], {"rest": model["rest"] or "rest"}
    if set(changes.get("add", ())) & set(classes) or set(changes.get("redo", ())) - set(classes):
        raise NervelaneError(f"The model has {', '.join(classes)}. --redo takes those, and --add any other.")
    if not changes:
        own["gestures"] = [
            n for n in classes if n != own["rest"] and not (model["recipe"]["joints"] and AND in n)
        ]
    if model["recipe"]["brief"]:
        own |= {"reaction_s": 0, "repetitions": max(plan["repetitions"], 2)}
    return own


def _run(service: "Remote", job: dict[str, Any]) -> dict[str, Any]:
    with common.progress_bar(job["kind"].replace("_", "-").capitalize()) as progress:
        return service.result(service.call("POST", "/jobs", json=job), progress)


def _held_out(service: "Remote", job: dict[str, Any]) -> dict[str, Any] | None:
    from nervelane.pipelines.evaluation.commands import command_summary
    from nervelane.pipelines.evaluation.joints import joint_summary
    from nervelane.pipelines.evaluation.regression import control_summary

    try:
        score = _run(service, job | {"kind": "cross_validate"})
    except NervelaneError as error:
        common.note(f"The model can't be checked on held-out repetitions. {error}")
        return None
    if "classes" in score:
        common.note(f"On held-out repetitions, {score['balanced_accuracy']:.1%} of the windows are right.")
        common.print_confusion(score["classes"], score["confusion"], as_note=True)
    controls = (
        *joint_summary(score.get("joints", {})),
        *control_summary(score["controls"], score["windows"]),
    )
    for line in (*controls, *command_summary(score), *score["notes"]):
        common.note(line)
    return score
