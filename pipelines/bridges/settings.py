"""What a bridge is told, and what it tells."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from nervelane.pipelines.channels.units import check_unit
from nervelane.pipelines.common.limits import MOST_CHANNELS, MOST_RATE_HZ
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.ports import Baud
from nervelane.pipelines.common.settings import Settings, Text, listed

_List = Annotated[tuple[Text, ...], Field(min_length=1, max_length=MOST_CHANNELS)]
_Labels = Annotated[_List, BeforeValidator(as_list, json_schema_input_type=_List | str)]


def _board_name(text: str) -> str:
    return text.lower().replace("_", "-").removesuffix("-board")


class BrainFlowBridge(Settings):
    """A board that BrainFlow drives."""

    kind: Literal["brainflow"]
    board: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$"), AfterValidator(_board_name)]
    """As BrainFlow names it, such as cyton, cyton-daisy or synthetic."""
    port: Text | None = None
    """The serial port of the board or its dongle."""
    labels: _Labels | None = None
    """A name for each channel, in place of BrainFlow's."""


class SerialBridge(Settings):
    """A board that prints a line of numbers for each sample."""

    kind: Literal["serial"]
    port: Text
    baud: Baud = 115_200
    rate_hz: float | None = Field(None, ge=1, le=MOST_RATE_HZ)
    """Without it, the rate is measured, and must be a usual one."""
    labels: _Labels | None = None
    """A name for each number of a line, in place of the board's own."""
    unit: Annotated[Text, AfterValidator(check_unit)] | None = None
    """V, mV, uV, counts, or a step such as 4.88uV. By default what the names say, or else counts."""


AnyBridge: TypeAlias = Annotated[BrainFlowBridge | SerialBridge, Field(discriminator="kind")]


@dataclass
class Health:
    """How a bridge does. The counts run from its start."""

    state: Literal["connecting", "streaming"] = "connecting"
    problem: str | None = None
    channels: tuple[str, ...] = ()
    rate_hz: float | None = None
    samples: int = 0
    lost_samples: int = 0
    damaged_lines: int = 0
    reconnects: int = 0


def news(name: str, before: Health, now: Health) -> list[str]:
    """What has changed, in words."""
    lines = []
    if now.problem and now.problem != before.problem:
        lines.append(f"{now.problem} Trying again.")
    if now.state == "streaming" and before.state != "streaming":
        lines.append(f'Stream "{name}" has {listed(now.channels, 8)} at {now.rate_hz:g} Hz.')
    if now.lost_samples > before.lost_samples:
        lines.append(f"Lost {now.lost_samples - before.lost_samples} samples, and {now.lost_samples} in all.")
    return lines
