"""Commands on LSL streams: streams, play and simulate."""

import contextlib
from operator import itemgetter
from typing import Annotated, Literal

import typer

from nervelane.kernels.errors import NervelaneError
from nervelane.service.cli import common
from nervelane.service.cli.common import AsJson, LslScope
from nervelane.service.cli.offline import File
from nervelane.service.cli.reading import Opener, reads_recordings


def streams(lsl_scope: LslScope = None, as_json: AsJson = False) -> None:
    """List the visible LSL streams."""
    from nervelane.pipelines.lsl import discovery, library

    library.set_scope(lsl_scope)
    found = [stream.summary for stream in discovery.find_streams()]
    if not found:
        common.note(f"No stream is visible. {library.reach()}")
    if as_json:
        common.print_json(found)
    elif found:
        columns = ("name", "type", "channels", "rate", "format", "source_id", "host")
        common.print_table(columns, map(itemgetter(*columns), found))


@reads_recordings
def play(
    open_file: Opener,
    file: File,
    name: Annotated[str | None, typer.Option(help="The stream's name.", show_default="the file's")] = None,
    speed: Annotated[float, typer.Option(help="Times real time.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Start when a consumer connects.")] = False,
    lsl_scope: LslScope = None,
) -> None:
    """Play a recording over LSL, with its labels as markers."""
    from nervelane.pipelines.lsl import library
    from nervelane.pipelines.lsl.player import Player

    library.set_scope(lsl_scope)
    recording, name = open_file(file), name or file.stem
    player = Player(recording, name, speed=speed)
    waiting = " It starts when a consumer connects." if wait else ""
    common.note(
        f'Stream "{name}" has {len(recording.channels)} channels at {recording.rate_hz:g} Hz.{waiting}'
    )
    if wait:
        player.wait_for_consumer()
    with common.progress_bar("Playing") as progress:
        player.play(loop=loop, progress=lambda share: progress(share, ""))


def simulate(
    name: Annotated[str, typer.Option(help="The stream's name.")] = "simulated",
    preset: Annotated[
        Literal["emg", "motor-imagery", "ssvep", "p300", "motor-units"],
        typer.Option(help="The preset that the signal is for."),
    ] = "emg",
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

    if channels is not None and preset != "emg":
        raise NervelaneError("Only the armband takes --channels.")
    library.set_scope(lsl_scope)
    amplifier = amplifier_for(preset, seed) if channels is None else SimulatedEmg(seed, channels)
    assert amplifier is not None
    wearer = Wearer(amplifier, name)
    common.note(
        f'Stream "{name}" is simulated: {len(amplifier.channels)} channels at {amplifier.rate_hz:g} Hz. '
        f"Without cues, its wearer goes through {', '.join(amplifier.classes)}. Ctrl-C ends it."
    )
    with contextlib.suppress(KeyboardInterrupt):
        wearer.play()
