"""Which faulty channels are estimated from the others, from hop to hop."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nervelane.kernels.ops.repair import Patch
from nervelane.pipelines.artifacts.excerpt import Floats
from nervelane.pipelines.common.arrays import Learned

_MOST_SHARE_OF_CHANNELS = 0.25


def explained_shares(learned: Learned, precisions: Floats, columns: Any = slice(None)) -> Floats:
    """How much of these channels' ordinary variance an estimate holds, given its errors' precisions."""
    return np.asarray(1 - 1 / np.maximum(precisions * learned["variances"][columns], 1))


class Repairer:
    """An estimate is the regression on the other channels, plus what that missed in a window of training.

    Without the second part the channels' covariance would lose a rank, and a model that had never seen that
    would answer wrongly and with confidence.
    """

    LEAST_SHARE = 0.7

    def __init__(self, learned: Learned, patch: Patch) -> None:
        self._learned, self.patch = learned, patch
        self.restart()

    def restart(self) -> None:
        """Trust every channel again."""
        self._suspect_until: dict[int, int] = {}
        self._wanted: list[int] = []
        self.columns: list[int] = []
        """The channels that are estimated now."""
        self.patch.clear()

    @property
    def is_idle(self) -> bool:
        return not self._suspect_until

    def follow(self, faulty: Iterable[int], sample: int, hold: int, most: int) -> bool:
        """Take a window's faults. A channel stays suspect for `hold` samples, and `most` may be estimated.

        Returns whether the estimates have changed in a way that leaves a fault in the signal so far.
        """
        kept = {column: until for column, until in self._suspect_until.items() if until > sample}
        self._suspect_until = kept | dict.fromkeys(faulty, sample + hold)
        most = min(most, int(_MOST_SHARE_OF_CHANNELS * len(self._learned["variances"])))
        wanted = sorted(self._suspect_until) if len(self._suspect_until) <= most else []
        if wanted == self._wanted:
            return False
        before, self._wanted = self.columns, wanted
        self.columns = wanted if wanted and self._estimate(wanted) else []
        if not self.columns:
            self.patch.clear()
        return self.columns != [column for column in before if column in self._suspect_until]

    def snapshot(self) -> list[Any]:
        """As JSON values. The patch's tables are in the feeder's snapshot."""
        return [list(self._suspect_until.items()), self._wanted, self.columns]

    def restore(self, snapshot: list[Any]) -> None:
        """Go on from a snapshot."""
        self._suspect_until, self._wanted, self.columns = dict(snapshot[0]), snapshot[1], snapshot[2]

    def _estimate(self, columns: list[int]) -> bool:
        rows = self._learned["precision"][columns]
        errors = np.linalg.pinv(rows[:, columns], hermitian=True)
        if not np.all(np.diag(errors) > 0):
            return False
        if explained_shares(self._learned, 1 / np.diag(errors), columns).min() < self.LEAST_SHARE:
            return False
        residuals = errors @ rows
        weights = -residuals
        weights[:, columns] = 0
        self.patch.estimate(columns, weights, residuals @ self._learned["window"].T)
        return True
