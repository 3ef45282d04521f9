"""A decision's states, and the reasons for each that isn't `active`."""

from typing import Literal, TypeAlias, get_args

State: TypeAlias = Literal[
    "disarmed", "no_signal", "bad_signal", "warming_up", "asleep", "idle", "rejected", "active"
]
"""In order of precedence."""

_Disarmed: TypeAlias = Literal["disarmed"]
_NoSignal: TypeAlias = Literal["no_stream", "silent", "late", "engine_down", "stopped"]
Misfit: TypeAlias = Literal["rate", "gain", "turned", "reversed", "swapped", "lifted", "loose"]
"""Why a signal with no faulty channel isn't the one that the model learned on."""
_BadSignal: TypeAlias = Literal["faulty_channel", Misfit]
_WarmingUp: TypeAlias = Literal["warming_up", "awaiting_rest"]
_Asleep: TypeAlias = Literal["asleep"]
_Idle: TypeAlias = Literal["no_cue", "spoiled", "between_events", "no_model"]
_Rejected: TypeAlias = Literal[
    "unsure",
    "vote",
    "dwell",
    "gathering",
    "unknown_movement",
    "everyday_activity",
    "artifact",
    "repeat",
    "switch",
    "not_in_mode",
    "effort_ended",
]
Reason: TypeAlias = Literal[_Disarmed, _NoSignal, _BadSignal, _WarmingUp, _Asleep, _Idle, _Rejected]

STATE_OF: dict[Reason, State] = {
    reason: state
    for state, reasons in zip(
        get_args(State),
        (_Disarmed, _NoSignal, _BadSignal, _WarmingUp, _Asleep, _Idle, _Rejected),
        strict=False,
    )
    for reason in get_args(reasons)
}
