import numpy as np
from scipy.signal import periodogram

from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.engine.display import Analyser


def test_spectra_come_for_each_channel_in_turn_and_agree_with_scipy():
    signal = np.random.default_rng(0).normal(500, 20, (640, 11)).astype(np.float32)
    names, scales = tuple("abcdefghij"), np.arange(1.0, 11)
    analyser = Analyser(Route(np.arange(1, 11), scales, 11), names, 256)
    frames = {stop: analyser.add(stop - 16, signal[stop - 16 : stop]) for stop in range(16, 641, 16)}
    frames = {stop: frame for stop, frame in frames.items() if frame}
    assert list(frames)[:3] == [256, 288, 320]
    assert [frames[stop]["channels"] for stop in (256, 288, 320)] == [names[:8], names[8:], names[:8]]
    for stop, frame in frames.items():
        rows = [names.index(name) for name in frame["channels"]]
        hz, power = periodogram((signal[stop - 256 : stop, 1:] * scales).T[rows], 256, "hann")
        assert frame["hz_per_bin"] == hz[1]
        np.testing.assert_allclose(
            np.array(frame["power_db"])[:, 1:-1], 10 * np.log10(power[:, 1:-1]), atol=0.051
        )
    assert analyser.add(1000, signal[:255]) is None  # No spectrum spans a gap.
