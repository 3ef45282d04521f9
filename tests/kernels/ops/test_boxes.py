import numpy as np
import pytest

from nervelane.kernels.ops import boxes
from tests.support.kernels import CHANNEL_COUNTS, noise, per_window


def by_definition(signal, pairs, history, hop):
    """Each box's mean, straight from its samples."""
    span = history.slice_hops * hop
    padded = np.abs(
        np.vstack([*[signal[:hop]] * history.slices * history.slice_hops, signal]), dtype=np.float64
    )

    def mean(end, new, old, low, high):
        return padded[end - old * span : end - new * span, low:high].mean() if old > new else 0

    ends = range(history.slices * span + hop, len(padded) + 1, hop)
    return [[mean(end, *first) - mean(end, *second) for first, second in pairs] for end in ends]


@pytest.mark.parametrize(
    ("channels", "history", "hop", "max_hops"),
    [
        *((channels, boxes.History(4, 2), 11, 3) for channels in CHANNEL_COUNTS),
        (5, boxes.History(1, 1), 1, 1),
        (5, boxes.History(3, 3), 4, 1),
        (5, boxes.History(6, 1), 4, 30),
    ],
)
def test_boxes_are_means_of_the_rectified_signal(backend, channels, history, hop, max_hops):
    signal, pairs = noise(40 * hop, channels), boxes.candidates(history.slices, channels)
    assert boxes.fit_inside(pairs, history.slices, channels)
    pairs = pairs[:: -(-len(pairs) // 150)]
    found = per_window(
        backend,
        lambda space, source, rows: boxes.bind(space, history, pairs, source, rows),
        signal,
        (len(pairs),),
        window=hop,
        hop=hop,
        max_hops=max_hops,
        cut_at=[7, 7, 29],
    )
    np.testing.assert_allclose(found, by_definition(signal, pairs, history, hop), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("channels", [1, 3, 8, 10, 33, 4096])
def test_candidates_are_distinct_few_and_reach_every_channel(channels):
    pairs = boxes.candidates(4, channels)
    assert len(np.unique(pairs, axis=0)) == len(pairs) < 2000
    finest = pairs[pairs[:, 0, 3] - pairs[:, 0, 2] <= max(channels // 16, 1), 0]
    assert {channel for _, _, low, high in finest for channel in range(low, high)} == set(range(channels))


@pytest.mark.parametrize("box", [(-1, 1, 0, 1), (0, 5, 0, 1), (2, 1, 0, 1), (0, 1, 0, 9), (0, 1, 3, 2)])
def test_boxes_outside_the_image_are_found(box):
    assert not boxes.fit_inside(np.array([[(0, 4, 0, 8), box]]), slices=4, channels=8)
