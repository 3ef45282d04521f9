"""All that crosses between the service and an engine: commands one way, and events the other.

`wire.py` puts them on pipes. A runner is one start of one pipeline, and is named by a `key` that no other
start has. Commands are carried out in order, and each is answered by one `Done`, `Refused` or `Failed`.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import msgspec
from typing_extensions import TypedDict

from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.drift import DriftStatus
from nervelane.pipelines.decoding.quality import Problem
from nervelane.pipelines.decoding.reasons import Misfit, Reason
from nervelane.pipelines.engine.settings import Content, LiveSettings, View
from nervelane.pipelines.lsl.discovery import MarkerSource, StreamSummary

Result = TypeVar("Result")
Kept: TypeAlias = Literal["refit", "command", "use", "feedback"]
"""The signal for a refit, that around the latest command's start, the use since it was last saved, or the
last few seconds."""

# What commands and their results hold.


@dataclass
class Removal:
    """The arguments of `Pipeline.clean`."""

    model_id: str
    maps: list[list[float]]
    rows: list[list[float]]
    fade: int


@dataclass
class ModelFile:
    """A model to run."""

    name: str
    path: Path
    removal: Removal | None


@dataclass
class RecentSignal:
    """What it takes to read the file of `SaveRecent`, which has plain rows."""

    model_id: str
    route: dict[str, Any]
    """See `Route.plain`."""
    connection: int
    dtype: str
    seconds: float


@dataclass
class SwitchState:
    """How the wearer's switch stands."""

    asleep: bool = False
    mode: str | None = None


class MisfitStatus(TypedDict):
    """Why the signal isn't the one that the model learned on."""

    reason: Misfit
    detail: str
    """The likely cause and its remedy, in words."""


class ChannelFault(TypedDict):
    """What is wrong with one channel."""

    channel: str
    problem: Problem
    matters: bool
    """Whether it can mislead the model."""


class OpenStream(StreamSummary):
    """The stream that a pipeline reads."""

    labels: list[str]
    signal_labels: list[str]
    """Those that are signal."""
    measured_rate: float | None
    chunk_period_ms: float


@dataclass
class RunnerStatus:
    """The engine's part of a pipeline's status."""

    problem: str | None = None
    warnings: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    stream: OpenStream | None = None
    faults: list[ChannelFault] = field(default_factory=list)
    estimated: list[str] = field(default_factory=list)
    drift: DriftStatus = field(default_factory=lambda: DriftStatus(score=None, due=False))
    misfit: MisfitStatus | None = None
    lacks_markers: bool = False


# Commands.


class Command(Generic[Result]):
    """For one runner. `Done` then has a `Result`."""


@dataclass
class Update(Command[None]):
    """Take a new policy and safe label, the arming, and the views that someone is looking at."""

    settings: LiveSettings
    armed: bool
    shown: list[View]
    outlets: list[tuple[Content, str]] = field(default_factory=list)
    """Each one's content and name."""
    stops: int = 0
    """How often the service has stopped the commands so far. Each later report repeats it."""
    do: Literal["update"] = "update"


@dataclass
class Start(Command[None]):
    """Make the runner. Without a model, it only watches the signal."""

    update: Update
    model: ModelFile | None
    switch: SwitchState = field(default_factory=SwitchState)
    listener: ModelFile | None = None
    """A model of brief gestures that runs beside the other, and works the switch."""
    do: Literal["start"] = "start"


@dataclass
class SetSwitch(Command[None]):
    """Set the switch as the wearer would."""

    switch: SwitchState
    do: Literal["switch"] = "switch"


@dataclass
class Swap(Command[None]):
    """Hand over to another model. It is done when that one answers."""

    model: ModelFile
    do: Literal["swap"] = "swap"


@dataclass
class Stop(Command[str | None]):
    """End the runner, if there is one. The result is that of `EndRecording`."""

    do: Literal["stop"] = "stop"


@dataclass
class GetStatus(Command[RunnerStatus]):
    """Tell how the runner stands."""

    do: Literal["status"] = "status"


@dataclass
class SaveRecent(Command[RecentSignal]):
    """Write the recent signal to a new file."""

    path: Path
    of: Kept = "refit"
    do: Literal["recent"] = "recent"


@dataclass
class Clean(Command[None]):
    """Remove other components, unless they are of a `connection` that is no longer open."""

    removal: Removal
    connection: int | None
    do: Literal["clean"] = "clean"


@dataclass
class Track(Command[None]):
    """Find the motor units with other filters. See `Pipeline.track`, and `Clean` for `connection`."""

    model_id: str
    filters: str
    connection: int | None
    do: Literal["track"] = "track"


@dataclass
class Record(Command[None]):
    """Start a live recording. It is done when the file is open. See `Runner.record`."""

    path: Path
    markers: MarkerSource | None
    is_cued: bool
    do: Literal["record"] = "record"


@dataclass
class EndRecording(Command[str | None]):
    """It is done when the file is as complete as it will get. The result is what went wrong."""

    do: Literal["finish"] = "finish"


@dataclass
class RecordMessage(Command[None]):
    """Record a message in which the watchdog said something else than the engine."""

    message: dict[str, Any]
    do: Literal["note"] = "note"


@dataclass
class RecordTrial(Command[None]):
    """Record a cued trial, or a change to one."""

    time_s: float
    trial: dict[str, Any]
    do: Literal["label"] = "label"


AnyCommand: TypeAlias = (
    Start
    | Update
    | SetSwitch
    | Swap
    | Stop
    | GetStatus
    | SaveRecent
    | Clean
    | Track
    | Record
    | EndRecording
    | RecordMessage
    | RecordTrial
)

# Events of the engine.


@dataclass
class Ready:
    """It takes commands from now on."""

    backend: str
    event: Literal["ready"] = "ready"


@dataclass
class CannotStart:
    """It ends, for a reason that the user can mend."""

    problem: str
    event: Literal["cannot_start"] = "cannot_start"


@dataclass
class Pulse:
    """It still runs."""

    event: Literal["pulse"] = "pulse"


@dataclass
class Done:
    """A command was carried out."""

    result: RecentSignal | RunnerStatus | str | None
    event: Literal["done"] = "done"


@dataclass
class Refused:
    """A command doesn't fit the runner as it is, which it left alone."""

    problem: str
    event: Literal["refused"] = "refused"


@dataclass
class Failed:
    """A command could not be carried out."""

    problem: str
    event: Literal["failed"] = "failed"


# Events of a runner.


class Report(msgspec.Struct, array_like=True, gc=False):
    """What a chunk gave, and until when that holds. Its times are on the LSL clock."""

    hops: list[tuple[Decision, float]]
    """Each with the time of its window's last sample."""
    arrived: float
    decided: float
    alive_until: float
    """Without a further report by then, there is no signal."""
    decision_until: float
    """Without a further hop by then, the last one no longer holds."""
    ended: bool
    """Whether the decision before this report is void."""
    waiting: Reason
    """Why there is no decision, while there is none."""
    stops: int = 0
    """That of the latest `Update` that the runner had carried out."""


@dataclass
class Opened:
    """The stream is open, and its samples count from 0."""

    event: Literal["opened"] = "opened"


@dataclass
class Closed:
    """The stream is no longer open."""

    event: Literal["closed"] = "closed"


@dataclass
class ProblemChanged:
    """Why there is no signal, or None once there is."""

    problem: str | None
    event: Literal["problem"] = "problem"


@dataclass
class SwitchChanged:
    """The wearer has worked the switch."""

    switch: SwitchState
    event: Literal["switch"] = "switch"


@dataclass
class RecordingFailed:
    """Nothing more is written."""

    problem: str
    event: Literal["recording_failed"] = "recording_failed"


@dataclass
class Frame:
    """For a view's websocket. It is text, so that the service needn't parse and encode its numbers."""

    view: View
    text: str
    event: Literal["frame"] = "frame"


Reply: TypeAlias = Done | Refused | Failed
_RunnerNews: TypeAlias = Opened | Closed | ProblemChanged | SwitchChanged | RecordingFailed | Frame
RunnerEvent: TypeAlias = Report | _RunnerNews
News: TypeAlias = Ready | CannotStart | Pulse | Reply | _RunnerNews
Event: TypeAlias = Report | News
