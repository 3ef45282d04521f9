"""Holds a class back until a cascade has let it start. It can only ever turn an answer into rest."""

import numpy as np

from nervelane.kernels.backends import Array, Step, twin
from nervelane.kernels.backends.workspace import Workspace


def bind(space: Workspace, rest: int, margins: Array, scores: Array, probabilities: Array) -> Step:
    """Copy `scores` to `probabilities`, both (windows, classes), or turn a window's answer into rest.

    A window's likeliest class stands if it is rest, if all of the window's `margins` are 0 or more, or if the
    same class stood in the window before. Otherwise it trades scores with rest. The confidence must not
    rise: it could then escape the policy's rejection, and so keep an earlier command standing in the vote.
    """
    standing, verdicts = space.state((1,), np.int32), space.rows(2, dtype=np.int32)
    step: Step = twin(space.backend, __name__).bind(
        space, rest, margins, scores, standing, verdicts, probabilities
    )
    return step
