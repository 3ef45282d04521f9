"""Outputs beside the websocket. Each gets every message, the heartbeats and the safe states too."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from nervelane.pipelines.engine.settings import Content
from nervelane.service.common.config import Config
from nervelane.service.outputs.base import Output
from nervelane.service.outputs.datagram import OscSettings, UdpSettings
from nervelane.service.outputs.lsl import LslSettings
from nervelane.service.outputs.serial_line import SerialSettings

AnyOutput = Annotated[LslSettings | UdpSettings | OscSettings | SerialSettings, Field(discriminator="kind")]


def engine_outlets(wanted: Sequence[AnyOutput], pipeline: str) -> list[tuple[Content, str]]:
    """The content and the name of each outlet that the engine opens."""
    outlets = (each for each in dict.fromkeys(wanted) if isinstance(each, LslSettings))
    return [(each.content, each.name_for(pipeline)) for each in outlets if each.content != "decisions"]


async def open_outputs(
    wanted: Sequence[AnyOutput], current: Sequence[Output], pipeline: str, config: Config
) -> list[Output]:
    """An output for each of the settings. One that is open already is kept, and so are its consumers."""
    kept = {output.settings: output for output in current}
    outputs: list[Output] = []
    try:
        for settings in dict.fromkeys(wanted):
            if isinstance(settings, LslSettings) and settings.content != "decisions":
                continue  # The engine has the signal, and so opens these.
            if isinstance(settings, SerialSettings):
                config.check_port(settings.port)
            if settings not in kept:
                kept[settings] = await asyncio.to_thread(settings.open, pipeline)
            outputs.append(kept[settings])
    except BaseException:
        await close_outputs([output for output in outputs if output not in current])
        raise
    return outputs


async def close_outputs(outputs: Sequence[Output]) -> None:
    """Closing may wait for the last message to leave, so it is done off the event loop."""
    await asyncio.gather(*(asyncio.to_thread(output.close) for output in outputs))
