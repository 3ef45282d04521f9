import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given

from nervelane.kernels.backends import get_backend, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import intake
from nervelane.kernels.ops.intake.feeder import Feeder, live_feeder
from tests.support.kernels import CHANNEL_COUNTS, chunks, cuts, noise


def admitted(backend, signal, *, remove_offset=False, route=None, cut_at=()):
    """What reaches the back end's ring."""
    space, rings = Workspace(backend, hop=3, window=5, max_hops=4), []
    channels = signal.shape[1] if route is None else len(route[0])
    feeder = Feeder(
        space, channels, lambda ring: rings.append(ring) or in_order([]), remove_offset=remove_offset
    )
    if route is not None:
        feeder.route(*map(np.array, route))
    pieces = [
        backend.download(rings[0])[np.arange(3 * first, 3 * (first + count)) & space.mask]
        for chunk in chunks(signal, cut_at)
        for first, count in feeder.run(chunk)
    ]
    return np.concatenate(pieces), feeder


@pytest.mark.parametrize("channels", CHANNEL_COUNTS)
@given(cut_at=cuts(99))
def test_samples_arrive_whole_and_in_order(backend, channels, cut_at):
    signal = noise(99, channels)
    np.testing.assert_array_equal(admitted(backend, signal, cut_at=cut_at)[0], signal)


def test_channels_are_picked_and_scaled(backend):
    signal = noise(9, 5)
    found, _ = admitted(backend, signal, route=([4, 0], [1000.0, 1.0]))
    np.testing.assert_allclose(found, signal[:, [4, 0]] * [1000, 1], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_a_large_offset_is_removed_before_narrowing(backend, dtype):
    signal = (2**31 - 1 - np.arange(9))[:, None].astype(dtype)
    np.testing.assert_array_equal(admitted(backend, signal, remove_offset=True)[0][:, 0], -np.arange(9))


@given(cut_at=cuts(99))
def test_float32_loses_its_offset_as_float64_does(backend, cut_at):
    signal = noise(99, 33) * np.logspace(-6, 6, 99, dtype=np.float32)[:, None]
    signal[40, 3] = np.nan
    expected = (signal.astype(np.float64) - signal[0]).astype(np.float32)
    expected[40, 3] = expected[39, 3]
    np.testing.assert_array_equal(admitted(backend, signal, remove_offset=True, cut_at=cut_at)[0], expected)


def test_invalid_values_are_held_over_and_counted(backend):
    signal = np.array([[np.nan], [10], [11], [np.inf], [-1e30], [14]])
    found, feeder = admitted(backend, signal, remove_offset=True, cut_at=[3])
    assert found[:, 0].tolist() == [0, 0, 1, 1, 1, 4]
    assert feeder.invalid_count == 3
    assert feeder.invalid_share(2, 6).tolist() == [0.5]


@pytest.mark.parametrize("invalid_rows", [[], [17], [17, 18, 19, 20, 21, 22]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_threads_admit_what_one_would(monkeypatch, dtype, invalid_rows):
    from nervelane.kernels.ops.intake import bulk

    monkeypatch.setattr(intake, "LEAST_SHARE_VALUES", 8)
    monkeypatch.setattr(bulk, "LEAST_SHARE_VALUES", 8)
    monkeypatch.setattr(bulk, "THREADS", 3)
    signal = (noise(49, 4) + 1000).astype(dtype)
    held_over = signal.copy()
    signal[invalid_rows, 1], held_over[invalid_rows, 1] = np.nan, signal[16, 1]
    signal[48, 0], held_over[48, 0] = np.inf, signal[47, 0]  # It needs the last row of the launch before.
    space = Workspace(get_backend("cpu"), hop=4, window=16, max_hops=4)
    feeder = Feeder(space, 4, lambda ring: in_order([]), remove_offset=True, threaded=True)
    assert len(list(feeder.run(signal))) == 3
    expected = (held_over.astype(np.float64) - signal[0]).astype(np.float32)
    np.testing.assert_array_equal(feeder.ring[np.arange(17, 49) & space.mask], expected[17:])
    assert feeder.invalid_count == len(invalid_rows) + 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("invalid", [None, np.nan, -np.inf, 1e12])
def test_a_chunk_too_long_for_the_caches_arrives_as_a_short_one_would(backend, dtype, invalid):
    signal, scales = (noise(2400, 259) + 1000).astype(dtype), np.linspace(2, 3, 256)
    held_over = signal.astype(np.float64)
    for row, column in ((700, 3), (1200, 258), (2399, 100)) if invalid else ():
        signal[row, column], held_over[row, column] = invalid, signal[row - 1, column]
    space, rings = Workspace(backend, hop=1200, window=1200, max_hops=1), []
    feeder = Feeder(
        space, 256, lambda ring: rings.append(ring) or in_order([]), remove_offset=True, live=True
    )
    feeder.route(np.arange(3, 259), scales)
    assert len(list(feeder.run(signal))) == 2
    expected = (held_over[:, 3:] * scales - held_over[0, 3:] * scales).astype(np.float32)
    np.testing.assert_array_equal(backend.download(rings[0])[:2400], expected)
    assert feeder.invalid_count == (3 if invalid else 0)


class LargeHops:
    """A live feeder whose source writes to the feeder's own buffer, as an inlet does."""

    HOP, CHANNELS = 70, 259

    def __init__(self, backend, dtype):
        self.backend, self.space, rings = backend, Workspace(backend, self.HOP, 2 * self.HOP, 1), []
        self.feeder = live_feeder(
            self.space, self.CHANNELS, lambda ring: rings.append(ring) or in_order([]), remove_offset=True
        )
        self.ring, self.buffer = rings[0], self.feeder.buffer((8 * self.HOP, self.CHANNELS + 2), dtype)
        self.columns, self.scales = np.arange(self.CHANNELS)[::-1] + 2, np.linspace(0.5, 3, self.CHANNELS)
        self.feeder.route(self.columns, self.scales)

    def admitted(self, signal, cut_at=()):
        hops = []
        for chunk in chunks(signal, cut_at):
            self.buffer[: len(chunk)], start = chunk, 0
            given = self.feeder.admissible(self.buffer[: len(chunk)])
            while start < len(chunk):
                start, launched = self.feeder.feed(given, start, len(chunk))
                if launched:
                    self.feeder.wait()
                    rows = np.arange(self.feeder.done - self.HOP, self.feeder.done) & self.space.mask
                    hops.append(self.backend.download(self.ring)[rows])
            self.buffer[:] = 0
        return np.concatenate(hops)

    def expected(self, signal):
        scaled = signal[:, self.columns].astype(np.float64) * self.scales
        return (scaled - scaled[0]).astype(np.float32)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i2", "i4", "i8"])
@pytest.mark.parametrize("cut_at", [(), (69, 71, 200, 209, 280, 345, 559)])
def test_a_large_hop_arrives_from_the_sources_buffer_in_any_format(backend, dtype, cut_at):
    large, random = LargeHops(backend, dtype), np.random.default_rng(0)
    for size in (1, 1e-40) if dtype[0] == "f" else (min(np.iinfo(dtype).max, 2**35),):
        signal = (size * random.uniform(-1, 1, large.buffer.shape)).astype(dtype)
        large.feeder.restart()
        np.testing.assert_array_equal(large.admitted(signal, cut_at), large.expected(signal))
    assert large.feeder.invalid_count == 0


@pytest.mark.parametrize("rows", [(215, 216), (210, 213), (212, 280), (279, 283), (210, 490), (205, 225)])
@pytest.mark.parametrize("cut_at", [(), (212, 282)])
def test_a_large_hop_holds_invalid_values_over_and_counts_them(backend, rows, cut_at):
    large = LargeHops(backend, "f4")
    signal = noise(*large.buffer.shape)
    held_over, bad = signal.copy(), slice(*rows)
    signal[bad, 7], signal[bad, 200] = np.nan, -1e13
    held_over[bad, [7, 200]] = held_over[bad.start - 1, [7, 200]]
    np.testing.assert_array_equal(large.admitted(signal[:350], cut_at), large.expected(held_over)[:350])
    count = min(bad.stop, 350) - bad.start
    shares = np.isin(large.columns, [7, 200]) * count / 150
    np.testing.assert_allclose(large.feeder.invalid_share(200, 350), shares)
    assert large.feeder.invalid_until >= bad.start + count
    np.testing.assert_array_equal(large.admitted(signal[350:]), large.expected(held_over)[350:])
    assert large.feeder.invalid_count == 2 * (bad.stop - bad.start)


@pytest.mark.gpu
def test_the_host_leaves_a_large_hop_in_pinned_memory_to_the_gpu():
    large = LargeHops(get_backend("cuda"), "i2")
    signal = (100 * noise(*large.buffer.shape)).astype("i2")
    large.admitted(signal[:140])
    large.feeder.ring[:] = np.nan
    np.testing.assert_array_equal(large.admitted(signal[140:210]), large.expected(signal)[140:210])
    assert np.isnan(large.feeder.ring[140:209]).all()


def test_a_thread_that_has_never_used_the_back_end_can_launch_a_hop(backend):
    signal, space, rings = noise(6, 8), Workspace(backend, hop=3, window=5, max_hops=1), []
    feeder = Feeder(space, 8, lambda ring: rings.append(ring) or in_order([]), live=True)
    for half in (signal[:3], signal[3:]):
        with ThreadPoolExecutor(1) as thread:
            assert len(thread.submit(list, feeder.run(half)).result()) == 1
    np.testing.assert_array_equal(backend.download(rings[0])[:6], signal)


def test_the_call_that_launches_a_graph_passes_whole_pointers_and_returns_the_status():
    from nervelane.kernels.backends.graph.native import CALL

    seen, kind = [], ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    function = kind(lambda *pointers: seen.extend(pointers) or 201)
    assert CALL(ctypes.cast(function, ctypes.c_void_p).value, 2**46 + 8, 16) == 201
    assert seen == [2**46 + 8, 16]
