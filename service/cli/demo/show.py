"""Trains, serves, plays and prints."""

import contextlib
import itertools
import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines import Model, Recording, train
from nervelane.pipelines.common import ending
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.player import STIMULI_SUFFIX, Player
from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.recipes.recipe import baseline_of, gives_rates
from nervelane.pipelines.simulation.wearer import Wearer
from nervelane.pipelines.training.targets import read_values
from nervelane.service.app.server import Server
from nervelane.service.cli import common
from nervelane.service.cli.common import progress_bar
from nervelane.service.cli.demo import speller
from nervelane.service.cli.demo.signals import DemoSignals
from nervelane.service.cli.remote import remote
from nervelane.service.common.config import load_config

_NAME = "demo"
_CONNECT_S = 30.0


def run(
    signals: DemoSignals,
    *,
    classes: Sequence[str] | None,
    rest: str | None,
    seconds: float,
    port: int | None,
    backend: str,
) -> None:
    """Run until `seconds` of decisions have been shown, or Ctrl-C."""
    ending.on_request()
    common.say(signals.introduction)
    backend = get_backend(backend).name
    with progress_bar("Training") as progress:
        model = train(
            signals.recipe,
            signals.training,
            background=signals.background,
            classes=classes,
            rest=rest,
            backend=backend,
            progress=progress,
        )
    common.say(f"Trained on the back end {backend}, for {model.purpose}.")
    if model.classes and model.rest is None and not model.recipe.epochs:
        common.say("The model has no rest class, so it commands motion at rest too. See --rest.")

    stream = f"nervelane-demo-{os.getpid()}"
    played = signals.played
    player = (
        Player(played, stream) if isinstance(played, Recording) else Wearer(played, stream, signals.asides)
    )
    spells = isinstance(player, Wearer) and model.layout.needs_markers
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as threads:
        server = _bind(port, Path(folder), backend)
        serving = threads.submit(server.run)
        playing = threads.submit(_play, player)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                _set_up(server.url, model, stream, STIMULI_SUFFIX if spells else "-markers")
                socket_url = f"ws{server.url[4:]}/v1/pipelines/{_NAME}/decisions"
                common.say(
                    f"The console is at {server.url}/ . What you store there lasts until the demo ends."
                )
                common.say(f"The API is at {server.url}/docs, and the decisions are at {socket_url}")
                messages = _messages(socket_url, seconds, with_heartbeats=spells)
                if spells:
                    assert isinstance(player, Wearer)
                    _spell(server.url, player, messages)
                elif model.layout.has_beats:
                    _print_beats(messages, model)
                elif gives_rates(model.recipe):
                    _print_firings(messages, model)
                elif baseline_of(model.recipe):
                    _print_rhythms(messages, model)
                elif model.classes:
                    _print_decisions(messages, model, player)
                else:
                    assert isinstance(played, Recording) and isinstance(player, Player)
                    _print_controls(messages, model, played, player)
        finally:
            server.stop.set()
            wait([serving])
            player.stop.set()
            serving.result()
            playing.result()


def _bind(port: int | None, data_dir: Path, backend: str) -> Server:
    def on(port: int | None) -> Server:
        # The demo stays on this machine, whatever the environment says of the real service.
        flags = {"token": None, "tls_cert": None, "tls_key": None, "log_level": "warning"}
        config = load_config(host="127.0.0.1", port=port, data_dir=data_dir, backend=backend)
        return Server(config.model_copy(update=flags))

    try:
        return on(port)
    except NervelaneError:
        if port is not None:
            raise
        return on(0)


def _play(player: Player | Wearer) -> None:
    player.wait_for_consumer()
    if isinstance(player, Player):
        player.play(loop=True)
    else:
        player.play()


def _set_up(url: str, model: Model, stream: str, markers_suffix: str) -> None:
    pipeline = {"source": {"name": stream}, "model": _NAME, "allow_no_rest": model.rest is None}
    if model.layout.needs_markers:
        pipeline["markers"] = {"source": {"name": stream + markers_suffix}}
    with remote(url) as service:
        service.call("PUT", f"/models/{_NAME}", content=to_bytes(model))
        service.call("PUT", f"/pipelines/{_NAME}", json=pipeline)


def _spell(url: str, user: Wearer, messages: Iterator[dict[str, Any]]) -> None:
    with remote(url) as service:
        for message in messages:
            if message["state"] == "idle":
                service.call("POST", f"/pipelines/{_NAME}/markers", json={})
                is_seen = user.stimuli is not None and not user.stimuli.problem
                if is_seen and not service.call("GET", f"/pipelines/{_NAME}")["lacks_markers"]:
                    break
        speller.spell(messages, service, _NAME)


def _messages(socket_url: str, seconds: float, *, with_heartbeats: bool) -> Iterator[dict[str, Any]]:
    """Each hop's message, for `seconds` from the first."""
    end, has_begun = time.monotonic() + _CONNECT_S, False
    with connect(socket_url, proxy=None) as socket, contextlib.suppress(ConnectionClosed):
        while time.monotonic() < end:
            message = json.loads(socket.recv())
            if message["fresh"] or (with_heartbeats and message["state"] != "no_signal"):
                if not has_begun:
                    end, has_begun = time.monotonic() + seconds, True
                yield message
    if not has_begun:
        raise NervelaneError(
            f"The service never got the demo's stream. Run `nervelane doctor`. {library.reach()}"
        )
    while time.monotonic() < end:  # The pipeline was deleted in the console, which the user may still want.
        time.sleep(0.1)


def _print_beats(messages: Iterator[dict[str, Any]], model: Model) -> None:
    common.say(f"{'time':>8}  {'beat':<6}{'confidence':>10}{'heart rate':>12}")
    for message in messages:
        rate = message["controls"]["heart_rate"]
        common.say(
            f"{message['event']['sample'] / model.rate_hz:6.2f} s  {message['prediction'] or '-':<6}"
            f"{message['confidence'] or 0:10.2f}{'-' if rate is None else round(rate):>12}"
        )


def _print_firings(messages: Iterator[dict[str, Any]], model: Model) -> None:
    common.say(f"{'time':>8}  {'state':<12}The firings of each unit in a quarter of a second")
    while batch := list(itertools.islice(messages, max(round(model.rate_hz / model.layout.hop / 4), 1))):
        counts = (sum(len(each["firings"].get(unit.name, ())) for each in batch) for unit in model.controls)
        row = " ".join(str(count or ".") for count in counts)
        common.say(f"{batch[-1]['sample'] / model.rate_hz:6.2f} s  {batch[-1]['state']:<12}{row}")


def _print_rhythms(messages: Iterator[dict[str, Any]], model: Model) -> None:
    names = [control.name for control in model.controls]
    common.say(f"{'time':>8}  {'state':<12}" + "".join(f"{name:>13}" for name in names))
    for message in itertools.islice(messages, 0, None, max(round(model.rate_hz / model.layout.hop / 4), 1)):
        values = ("held" if db is None else f"{db:+.1f} dB" for db in map(message["controls"].get, names))
        row = "".join(f"{value:>13}" for value in values)
        common.say(f"{message['sample'] / model.rate_hz:6.2f} s  {message['reason'] or 'active':<12}{row}")


def _print_controls(
    messages: Iterator[dict[str, Any]], model: Model, played: Recording, player: Player
) -> None:
    names = [control.name for control in model.controls]
    stride = max(round(model.rate_hz / model.layout.hop / 4), 1)
    common.say(f"{'time':>8}  {'state':<12} " + " ".join(f"{f'{name} (truth)':>20}" for name in names))
    with contextlib.suppress(KeyboardInterrupt):
        for message in itertools.islice(messages, 0, None, stride):
            truths = read_values(played, names, np.array([player.sample_at(message["timestamp"])]))[0]
            values = (
                "hold" if value is None else f"{value:.2f}" for value in map(message["controls"].get, names)
            )
            cells = (f"{f'{value} ({truth:.2f})':>20}" for value, truth in zip(values, truths, strict=True))
            common.say(
                f"{message['sample'] / played.rate_hz:6.2f} s  {message['state']:<12} {' '.join(cells)}"
            )


def _print_decisions(messages: Iterator[dict[str, Any]], model: Model, player: Player | Wearer) -> None:
    headings = f"{'truth':<18}{'label':<18}{'state, or its reason':<21}"
    common.say(f"{'time':>8}  {headings}{'confidence':>10}{'speed':>7}{'latency':>11}")
    shown, right, scored = None, 0, 0
    with contextlib.suppress(KeyboardInterrupt):
        for message in messages:
            (since, truth), event = player.doing(message["timestamp"]), message.get("event")
            truth = event.get("marker", truth) if event else truth
            is_within = message["timestamp"] - since >= model.layout.window / model.rate_hz
            if truth in model.classes and (event or (is_within and not model.recipe.brief)):
                scored += 1
                right += message["label" if model.recipe.brief else "prediction"] == truth
            row, speed = (
                (truth, message["label"], message["reason"] or "active"),
                message["controls"].get("speed"),
            )
            if row != shown or event:
                shown = row
                common.say(
                    f"{message['sample'] / model.rate_hz:6.2f} s  {row[0]:<17} {row[1]:<17} {row[2]:<21}"
                    f"{message['confidence'] or 0:10.2f}{'' if speed is None else f'{speed:.2f}':>7}"
                    f"{message['latency_ms']:8.1f} ms",
                )
    if scored:
        common.say(
            f"{right} of {scored} windows ({right / scored:.0%}) that lay within one trial were "
            "predicted right."
        )
