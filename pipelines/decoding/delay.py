"""The delay budget: how old, on average, the signal behind a command is."""

from typing import Any

from nervelane.pipelines.decoding.policy import Policy


def pipeline_budget(
    description: dict[str, Any], policy: Policy, transport_ms: float | None
) -> dict[str, Any]:
    """A model's budget, with what the policy and the way from the amplifier add, where that is known."""
    waits_ms = 0.0
    if description["classes"] and not (description["recipe"]["epochs"] or description["recipe"]["brief"]):
        hop_ms = description["hop_ms"]
        waits_ms = round((policy.vote // 2 - policy.dwell_ms // -hop_ms) * hop_ms, 1)
    own = dict(description["delay_budget_ms"])
    total = own.pop("total") + waits_ms + (transport_ms or 0)
    return {**own, "vote": waits_ms, "transport": transport_ms, "total": round(total, 1)}
