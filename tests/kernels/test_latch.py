import numpy as np
import pytest

from nervelane.kernels import latch
from nervelane.kernels.workspace import Workspace
from tests.support.kernels import run

REST, A, B, NAN = [0.2, 0.7, 0.1], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8], [np.nan] * 3
HELD_BACK = [0, 1, 0]
PASS, FAIL = [0, 2], [3, -1e-9]
# Scores, margins, and what comes out. A window is two hops long.
STORY = [
    (A, PASS, HELD_BACK),  # The window isn't full.
    (A, FAIL, HELD_BACK),
    (REST, FAIL, REST),
    (A, PASS, A),
    (A, FAIL, A),  # It has started.
    (B, FAIL, HELD_BACK),
    (A, FAIL, HELD_BACK),
    (B, [np.nan, 1], HELD_BACK),
    (B, PASS, B),
    (NAN, FAIL, NAN),
    (B, FAIL, HELD_BACK),
    (A, PASS, A),
]


@pytest.mark.parametrize("hops", [1, 4, 12])
def test_a_class_starts_only_through_the_cascade_and_then_stands(backend, hops):
    scores, margins, expected = (np.array(part, np.float32) for part in zip(*STORY, strict=True))
    space = Workspace(backend, hop=5, window=10, max_hops=hops)
    rows = space.rows(2), space.rows(3), space.rows(3)
    step = latch.bind(space, 1, *rows)
    for _ in range(2):  # The second signal starts afresh.
        for first in range(0, len(STORY), hops):
            part = slice(first, first + hops)
            for target, values in zip(
                (space.cursor, *rows), (np.array([5 * first]), margins[part], scores[part]), strict=False
            ):
                target[...] = backend.upload(values)
            run(backend, step, hops)
            np.testing.assert_array_equal(backend.download(rows[2]), expected[part])
