import numpy as np
import pytest
from hypothesis import given

from nervelane.pipelines.engine.markers import Aligner, Trigger
from tests.support.kernels import chunks, cuts


def aligned(arrivals, *, drift=0.0, offset_s=0.0, count=100):
    """Runs chunks of 10 samples at 100 Hz. `arrivals` maps a chunk's number to the markers with it."""
    aligner = Aligner()
    return [
        marker
        for chunk in range(count)
        for marker in aligner.align(
            10 * chunk, (10 * chunk + np.arange(10)) / 100 * (1 + drift), offset_s, arrivals.get(chunk, [])
        )
    ]


def test_early_and_late_markers_each_land_once_on_the_nearest_sample():
    arrivals = {1: [(4.096, "early")], 30: [(3.041, "on time")], 80: [(5.004, "late")]}
    assert aligned(arrivals) == [(304, "on time"), (410, "early"), (500, "late")]


def test_markers_stay_aligned_with_a_clock_that_drifts():
    assert aligned({35_990: [(3599 * 1.0001, "go")]}, drift=1e-4, count=36_000) == [(359_900, "go")]


@pytest.mark.parametrize(("stamp", "sample"), [(3.0, 300), (1.8e9 + 3.0, 300), (-777.0, 309)])
def test_a_marker_on_this_clock_on_the_signals_or_on_neither(stamp, sample):
    assert aligned({30: [(stamp, "go")]}, offset_s=-1.8e9) == [(sample, "go")]


@given(cut_at=cuts(12))
def test_a_trigger_counts_once_however_it_is_split(cut_at):
    signal = np.array([[0, 0, 2, 2, 2, 0, 2, 5, 5, np.nan, 0, 1]]).T
    trigger, first, found = Trigger(0), 0, []
    for chunk in chunks(signal, cut_at):
        found += trigger.read(first, chunk)
        first += len(chunk)
    assert found == [(2, "2"), (6, "2"), (7, "5"), (11, "1")]
