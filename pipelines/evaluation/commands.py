"""Counts what the wearer feels: false starts, wrong and missed commands, and the wait for a command."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from nervelane.pipelines.evaluation.playing import WARMING_UP
from nervelane.pipelines.stages.layout import Layout

CAUTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
"""At which the trade is measured, beside the policy's own."""

Hops = NDArray[np.int64]


class TradePoint(TypedDict):
    """What one caution gives."""

    caution: float
    false_starts_per_hour: float
    """On the background, or at rest if there is none."""
    missed_share: float
    """Of the gestures."""


@dataclass(frozen=True, kw_only=True)
class BackgroundFigures:
    """Of everyday activity that the model didn't learn from."""

    background_minutes: float = 0.0
    false_starts: int = 0
    """How often, in that time, a command began."""
    false_starts_per_hour: float | None = None
    background_command_share: float | None = None
    """The share of that time in which a command stood."""


@dataclass(frozen=True, kw_only=True)
class CommandFigures(BackgroundFigures):
    """Of `label`, which is what the policy lets through."""

    rest_minutes: float
    """Of scored rest, without the pipeline's warm-up."""
    false_activations: int
    """How often, in that time, `label` changed to a class other than rest."""
    false_activations_per_minute: float | None
    rest_command_share: float | None
    """The share of that time in which `label` was not rest."""
    gestures: int
    """Trials of the other classes that outlast the warm-up."""
    missed_gestures: int
    """Those whose class was never commanded."""
    commanded_share: float | None
    """The share of the gestures' scored windows that commanded their own class. Of trials, for events."""
    wrong_share: float | None
    """The share that commanded another one."""
    untaught_share: float | None
    """The share of the windows with a label that the model doesn't have, in which a command stood."""
    time_to_command_ms: float | None
    """The median, from a brief gesture's peak, or else from the cue, with the wearer's reaction."""
    trade: list[TradePoint]
    """Empty for a model without a rest gate."""


_SENTENCES = {
    "false_activations_per_minute": "False activations: {false_activations_per_minute:.1f} per minute, or "
    "{false_activations} in {rest_minutes:.1f} minutes of rest. "
    "A command stood for {rest_command_share:.1%} of it.",
    "false_starts_per_hour": "False starts in everyday activity: {false_starts_per_hour:.0f} an hour, or "
    "{false_starts} in {background_minutes:.1f} minutes. "
    "A command stood for {background_command_share:.1%} of it.",
    "commanded_share": "Gestures never commanded: {missed_gestures} of {gestures}.",
    "wrong_share": "During gestures, the command was right {commanded_share:.1%} of the time, "
    "and wrong {wrong_share:.1%}.",
    "time_to_command_ms": "The median time to a command is {time_to_command_ms:.0f} ms.",
    "untaught_share": "Movements that weren't taught gave a command {untaught_share:.1%} of the time.",
}


def command_summary(figures: Mapping[str, Any]) -> list[str]:
    """Those of the fields of `CommandFigures` that are known, in words."""
    return [text.format_map(figures) for key, text in _SENTENCES.items() if figures.get(key) is not None]


class Commands:
    """Takes outcomes as `Bench` gives them: a row for each of `cautions`. The first is the policy's."""

    def __init__(
        self, layout: Layout, rest: int | None, cautions: Sequence[float], *, selects: bool = False
    ) -> None:
        self.cautions, self._rest, self._is_once = cautions, rest, layout.is_brief or selects
        self._hop_s = layout.hop / layout.rate_hz
        self._counts: dict[str, Hops] = defaultdict(lambda: np.zeros(len(cautions), np.int64))
        self._totals: Counter[str] = Counter()
        self._waits_s: list[float] = []

    def add_idle(self, kind: str, outcomes: Hops, hops: Hops) -> None:
        """Hops that must command nothing. Their `kind` is rest, background or untaught."""
        hops = hops[outcomes[0, hops] != WARMING_UP]
        moving = self._moving(outcomes[:, hops])
        self._totals[kind] += len(hops)
        self._counts[f"{kind} moving"] += moving.sum(axis=1)
        is_new = (outcomes[:, hops] != outcomes[:, hops - 1]) | (hops == 0)
        self._counts[f"{kind} starts"] += (moving & is_new).sum(axis=1)

    def add_gesture(self, truth: int, outcomes: Hops, hops: Hops, onset: float) -> None:
        """The hops that count for one trial. `onset` is when it began, in hops."""
        if not len(hops := hops[outcomes[0, hops] != WARMING_UP]):
            return
        right = outcomes[:, hops] == truth
        wrong = self._moving(outcomes[0, hops]) & ~right[0]
        self._counts["missed"] += ~right.any(axis=1)
        sizes = (
            (1, right[0].any(), wrong.any()) if self._is_once else (len(hops), right[0].sum(), wrong.sum())
        )
        self._totals.update(
            dict(zip(("windows", "right", "wrong"), map(int, sizes), strict=True)), gestures=1
        )
        since = max(min(int(onset), hops[0]), 0)
        found = np.flatnonzero(outcomes[0, since : hops[-1] + 1] == truth)
        if len(found) and outcomes[0, since] != WARMING_UP:
            self._waits_s.append((since + found[0] + 1 - onset) * self._hop_s)

    def background_figures(self) -> dict[str, Any]:
        """The fields of `BackgroundFigures`."""
        minutes, starts = self._minutes("background"), int(self._counts["background starts"][0])
        return {
            "background_minutes": minutes,
            "false_starts": starts,
            "false_starts_per_hour": 60 * starts / minutes if minutes else None,
            "background_command_share": self._share(self._counts["background moving"][0], "background"),
        }

    def figures(self) -> dict[str, Any]:
        """The fields of `CommandFigures`."""
        counts, totals, minutes = self._counts, self._totals, self._minutes("rest")
        return self.background_figures() | {
            "rest_minutes": minutes,
            "false_activations": int(counts["rest starts"][0]),
            "false_activations_per_minute": int(counts["rest starts"][0]) / minutes if minutes else None,
            "rest_command_share": self._share(counts["rest moving"][0], "rest"),
            "gestures": totals["gestures"],
            "missed_gestures": int(counts["missed"][0]),
            "commanded_share": self._share(totals["right"], "windows"),
            "wrong_share": self._share(totals["wrong"], "windows"),
            "untaught_share": self._share(counts["untaught moving"][0], "untaught"),
            "time_to_command_ms": 1000 * float(np.median(self._waits_s)) if self._waits_s else None,
            "trade": self._trade(),
        }

    def _trade(self) -> list[TradePoint]:
        kind = "background" if self._totals["background"] else "rest"
        if len(self.cautions) == 1 or not self._totals[kind] or not self._totals["gestures"]:
            return []
        rates = 60 * self._counts[f"{kind} starts"] / self._minutes(kind)
        missed = self._counts["missed"] / self._totals["gestures"]
        return [
            {"caution": caution, "false_starts_per_hour": rate, "missed_share": share}
            for caution, rate, share in sorted(
                zip(self.cautions, rates.tolist(), missed.tolist(), strict=True)
            )
        ]

    def _moving(self, outcomes: Hops) -> NDArray[np.bool_]:
        return np.asarray((outcomes >= 0) & (outcomes != self._rest))

    def _minutes(self, kind: str) -> float:
        return self._totals[kind] * self._hop_s / 60

    def _share(self, count: int, of: str) -> float | None:
        return int(count) / self._totals[of] if self._totals[of] else None
