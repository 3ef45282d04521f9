"""The console's calibration, in a terminal. It uses only the public routes."""

import sys
import time
from collections import Counter
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli.common import note
from nervelane.service.cli.remote import Remote

_POLL_S = 0.05
_FIND_S = 15.0


def pipeline_with_signal(service: Remote, name: str, stream: str | None) -> dict[str, Any]:
    """The pipeline's status, once its stream is open. One that doesn't exist is made for `stream`."""
    known = {each["name"]: each for each in service.call("GET", "/pipelines")}
    if name not in known:
        if stream is None:
            raise NervelaneError(f'There is no pipeline "{name}". To make it, name its stream with --stream.')
        service.call("PUT", f"/pipelines/{name}", json={"source": {"name": stream}})
    elif stream not in (None, known[name]["source"]["name"]):
        raise NervelaneError(f'Pipeline "{name}" reads another stream than "{stream}". Choose a new name.')
    end = time.monotonic() + _FIND_S
    while not (status := service.call("GET", f"/pipelines/{name}"))["has_signal"]:
        if time.monotonic() > end:
            raise NervelaneError(f'Pipeline "{name}" has no signal. {status["problem"] or ""}'.strip())
        time.sleep(_POLL_S)
    return dict(status)


def record_cues(service: Remote, pipeline: str, plan: dict[str, Any]) -> str:
    """Show the cues until they are over, and return the name of the recording."""
    path = f"/pipelines/{pipeline}/calibration"
    calibration = service.call("POST", path, json=plan)
    recording = calibration["recording"]
    note(f'Pipeline "{pipeline}" is disarmed, and is recorded as {recording}. Get ready.')
    if plan["markers"]:
        note(f'The cues come from "{plan["markers"]["name"]}". Ctrl-C ends them, and goes on to train.')
    try:
        while redone := _review(_follow(service, path)):
            for cue in redone:
                service.call("POST", f"{path}/redo", json={"cue": cue})
    except KeyboardInterrupt:
        if not plan["markers"]:
            raise NervelaneError(f"Stopped. The service keeps the cues so far, in {recording}.") from None
    finally:
        calibration = service.call("POST", f"{path}/finish")
    if calibration["state"] == "failed":
        raise NervelaneError(calibration["problem"])
    return str(recording)


def agrees(question: str) -> bool:
    """No, unless there is a person who says yes."""
    return _ask(f"{question} [y/N] ").lower() in ("y", "yes")


def _follow(service: Remote, path: str) -> dict[str, Any]:
    said = None
    while (calibration := service.call("GET", path))["state"] in ("cueing", "waiting"):
        cues, now = calibration["cues"], calibration["time"]
        kept = Counter(cue["label"] for cue in cues if cue["state"] == "kept")
        gestures = calibration["gestures"] if calibration["markers"] else None
        if gestures and min(kept[gesture] for gesture in gestures) >= calibration["repetitions"]:
            break
        showing = next((cue for cue in cues if cue["state"] == "showing"), None)
        text = calibration["problem"] if calibration["state"] == "waiting" else ""
        if showing and showing["suggestion"]:
            text = f"{showing['cue']:3}  DO OTHER THINGS, but no gesture: {showing['suggestion']}"
        elif showing:
            following = next((cue["label"] for cue in cues if cue["state"] == "planned"), None)
            text = f"{showing['cue']:3}  {showing['label'].upper():<24}repetition {showing['repetition'] + 1}"
            text += f", and then {following}" if following and showing["label"] == calibration["rest"] else ""
            text += "".join(
                f". {each[0].upper()}{each[1:]}" for each in (showing["position"], showing["effort"]) if each
            )
        if text and text != said:
            _clear()
            note(text)
            said = text
        if showing and sys.stderr.isatty():
            print(f"\r     {max(showing['stop'] - now, 0):4.1f} s", end="", file=sys.stderr, flush=True)
        time.sleep(_POLL_S)
    _clear()
    return dict(calibration)


def _review(calibration: dict[str, Any]) -> list[int]:
    """The cues that the user wants again."""
    kept = {str(cue["cue"]): cue for cue in calibration["cues"] if cue["state"] == "kept"}
    for number, cue in kept.items():
        if cue["problem"]:
            note(f"Cue {number}, {cue['label']}: {cue['problem']}")
    while calibration["state"] == "review":
        numbers = set(_ask("To do cues again, type their numbers. Enter goes on: ").replace(",", " ").split())
        if numbers <= kept.keys():
            return sorted(map(int, numbers))
        note("Each must be the number of a cue that was kept.")
    return []


def _ask(prompt: str) -> str:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return ""
    print(prompt, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def _clear() -> None:
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
