import numpy as np
import pytest

from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import latch
from tests.support.kernels import run

REST, A, B, NAN = [0.2, 0.7, 0.1], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8], [np.nan] * 3
NOT_A, NOT_B = [0.3, 0.6, 0.1], [0.1, 0.8, 0.1]
PASS, FAIL = [0, 2], [3, -1e-9]
# Scores, margins, and what comes out. A window is two hops long.
STORY = [
    (A, PASS, NOT_A),  # The window isn't full.
    (REST, FAIL, REST),
    (A, PASS, A),
    (A, FAIL, A),  # It has started.
    (B, FAIL, NOT_B),
    (A, FAIL, NOT_A),
    (B, [np.nan, 1], NOT_B),
    (B, PASS, B),
    (NAN, FAIL, NAN),
    (B, FAIL, NOT_B),
    ([0.5, 0, 0.5], FAIL, [0, 0.5, 0.5 - 2**-24]),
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
