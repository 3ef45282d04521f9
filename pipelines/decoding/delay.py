"""The delay budget: how old, on average, the signal behind a command is."""

from typing import Any

from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.rules.evidence import CLEAR, wait_ms


def pipeline_budget(
    description: dict[str, Any], policy: Policy, transport_ms: float | None
) -> dict[str, Any]:
    """A model's budget, with what the policy and the way from the amplifier add, where that is known."""
    waits_ms = 0.0
    recipe = description["recipe"]
    selects = recipe.get("selects") if policy.select is None else policy.select and not recipe["speed"]
    if description["classes"] and not (recipe["epochs"] or recipe["brief"] or selects):
        hop_ms = description["hop_ms"]
        hops = policy.voting_hops(has_gate=description["rest_gate"])
        voting_ms = wait_ms(CLEAR, hop_ms) if hops is None else hops // 2 * hop_ms
        waits_ms = round(voting_ms - policy.dwell_ms // -hop_ms * hop_ms, 1)
    own = dict(description["delay_budget_ms"])
    total = own.pop("total") + waits_ms + (transport_ms or 0)
    return {**own, "vote": waits_ms, "transport": transport_ms, "total": round(total, 1)}
