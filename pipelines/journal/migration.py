"""Brings the journal of an older live recording to the present format."""

from typing import Any

Entry = dict[str, Any]


def migrated(entries: list[Entry]) -> list[Entry]:
    """The entries of any format version up to the present one."""
    return [*map(_from_version_1, entries)] if entries[0]["format_version"] == 1 else entries


def _from_version_1(entry: Entry) -> Entry:
    if entry["event"] == "call" and entry["method"] == "configure":
        return entry | {"arguments": _with_its_rules(entry["arguments"])}
    if entry["event"] != "start":
        return entry
    state = _with_its_rules(entry["state"])
    (recent, winner, streak), standing, controls = state["commander"]
    rules = {
        "Armed": {"is_armed": state["armed"]},
        "Timely": {"late_before": state["stale_before"]},
        "Sound": {"bad_until": state["bad_until"]},
        "Vote": {"recent": recent},
        "Dwell": {"winner": winner, "streak": streak},
        "Speed": {"latest": controls},
        "Estimates": {"latest": controls},
    }
    if state["gate"]:
        rules["Cued"] = state["gate"]
    return entry | {"state": state | {"rules": rules, "standing": standing}}


def _with_its_rules(holder: Entry) -> Entry:
    """The decisions were made without these rules."""
    return holder | {
        "policy": holder["policy"] | dict.fromkeys(("rest_gate", "await_rest", "check_fit"), False)
    }
