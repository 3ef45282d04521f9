"""A cascade that keeps a twitch at rest from becoming a command."""

import math
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nervelane.kernels.backends import Array, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import boxes, latch, trees
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.limits import MOST_WINDOW_VALUES
from nervelane.pipelines.stages.base import ChannelStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.stages.trees import checked, from_learned, to_learned, tree_shapes

_MOST_SLICES = 4
_MOST_STAGES = 16
_MOST_BOXES = 4096
# Neighbouring windows overlap, so a sample of them gives the same stumps.
_MOST_FIT_WINDOWS = 500


class BoundGate(NamedTuple):
    """The gate's part in a hop."""

    judge: Step
    """Runs beside the features."""
    scores: Array
    """Where the soft vote writes."""
    apply: Step
    """Runs after the soft vote."""


class RestGate(ChannelStage):
    """A gesture may start only in a window that passes the cascade. The gate has no say in its end."""

    stage: Literal["cascade"] = "cascade"
    history_ms: float = Field(400.0, gt=0, le=5000)
    """How far back the boxes reach. More stops longer twitches, and adds delay."""
    rounds: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = Field(
        (4, 12, 32), min_length=1, max_length=_MOST_STAGES
    )
    """The rounds of boosting in each stage."""
    recall: float = Field(0.6, gt=0, le=1)
    """The least share of each gesture's held-out windows that pass. One is enough to start it."""

    def check(self, layout: Layout) -> None:
        if math.prod(self._history(layout)) * len(layout.channels) > MOST_WINDOW_VALUES:
            raise ValueError("its history holds too many hops of so many channels. Shorten it")

    def shapes(self, layout: Layout) -> Shapes:
        return {**tree_shapes("stages"), "boxes": (np.int32, ("boxes", 2, 4))}

    def learn(
        self,
        signal: TrainingSignal,
        among: NDArray[np.bool_],
        kinds: NDArray[np.int64],
        trials: NDArray[np.int64],
    ) -> Learned:
        """From the wanted windows that are `among` these. `kinds` is 0 for rest, and more for a gesture."""
        from nervelane.kernels.learners import cascade

        kinds, trials = kinds[among], trials[among]
        if min(len(np.unique(trials[(kinds > 0) == side])) for side in (False, True)) < 2:
            raise TrainingError(
                "The rest gate sets its thresholds on held-out trials, so it needs two of rest and two of "
                "gestures. Record more, or do without the gate."
            )
        history = self._history(signal.layout)
        pairs = boxes.candidates(history.slices, len(signal.layout.channels))
        rows = signal.per_window(
            lambda space, *rings: boxes.bind(space, history, pairs, *rings), (len(pairs),)
        )
        options: dict[str, Any] = {
            "rounds": self.rounds,
            "recall": self.recall,
            "most_rows": _MOST_FIT_WINDOWS,
        }
        stumps = cascade.fit(signal.backend, rows[among], kinds, trials, **options)
        used, places = np.unique(stumps.feature, return_inverse=True)
        return {**to_learned(stumps._replace(feature=places.astype(np.int32))), "boxes": pairs[used]}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        if not (1 <= len(learned["boxes"]) <= _MOST_BOXES and 1 <= len(learned["bias"]) <= _MOST_STAGES):
            raise ValueError("it has no boxes or stages, or too many")
        if not boxes.fit_inside(learned["boxes"], self._history(layout).slices, len(layout.channels)):
            raise ValueError("a box lies outside the history or the channels")
        checked(learned, len(learned["boxes"]))

    def bind(
        self,
        space: Workspace,
        layout: Layout,
        learned: Learned,
        source: Array,
        rest: int,
        probabilities: Array,
    ) -> BoundGate:
        """The gate on the ring `source`, writing to `probabilities`. `rest` is the rest class's number."""
        stumps, pairs = from_learned(learned), learned["boxes"]
        features, margins, scores = (
            space.rows(n) for n in (len(pairs), stumps.outputs, probabilities.shape[1])
        )
        steps = [
            boxes.bind(space, self._history(layout), pairs, source, features),
            trees.bind(space.backend, stumps, features, margins),
        ]
        return BoundGate(in_order(steps), scores, latch.bind(space, rest, margins, scores, probabilities))

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        history = self._history(layout)
        return {
            "history_ms": 1000 * history.slices * history.slice_hops * layout.hop / layout.rate_hz,
            "stumps": np.bincount(learned["adds_to"]).tolist(),
            "boxes": len(learned["boxes"]),
        }

    def _history(self, layout: Layout) -> boxes.History:
        hops = max(round(self.history_ms * layout.rate_hz / (1000 * layout.hop)), 1)
        slices = min(
            range(min(hops, _MOST_SLICES), hops > 1, -1), key=lambda n: abs(n * round(hops / n) - hops)
        )
        return boxes.History(slices, round(hops / slices))
