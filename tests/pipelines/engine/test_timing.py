"""Staleness, on made-up arrival times."""

import numpy as np
import pytest

from nervelane.pipelines.decoding.rules.rested import BRIEF_S
from nervelane.pipelines.engine.timing import StreamTiming


class Link:
    """A 1 kHz stream whose chunks arrive a millisecond after their last sample."""

    def __init__(self, offset_s=0.0, rate_hz=1000):
        self.timing, self.now, self.offset_s, self.rate_hz = StreamTiming(1000, 0.1), 100.0, offset_s, rate_hz

    def send(self, count, *, late_s=0.0):
        stamps = self.now + self.offset_s + np.arange(1, count + 1) / self.rate_hz
        self.now += count / self.rate_hz
        return self.timing.observe(stamps, 0.0, self.now + 0.001 + late_s)

    def run(self, seconds, count=10):
        return [self.send(count) for _ in range(round(seconds * self.rate_hz / count))]


def is_fine(verdicts):
    return not any(any(verdict[:4]) or verdict.lost_s > BRIEF_S for verdict in verdicts)


@pytest.mark.parametrize("count", [1, 10, 250])
def test_the_deadline_follows_the_amplifiers_own_rhythm(count):
    link = Link()
    link.run(1, count)
    assert is_fine(link.run(5, count))
    assert link.timing.allowance_s == pytest.approx(0.1 + count / 1000, abs=0.002)
    assert link.timing.warnings() == []


def test_stalls_do_not_stretch_the_deadline():
    link = Link()
    for _ in range(5):
        link.run(0.3)
        assert link.send(900).stale == 900
    assert link.timing.allowance_s == pytest.approx(0.11)


@pytest.mark.parametrize("rate_hz", [200, 1000])
def test_unstamped_bursts_with_jitter_are_no_gaps(rate_hz):
    timing, random, sent = StreamTiming(rate_hz, 0.1), np.random.default_rng(0), 0
    verdicts, arrived = [], 0.0
    for count in random.choice([9, 12], 2000):
        sent += count
        arrived = max(arrived, sent / rate_hz + random.uniform(0, 0.04))
        verdicts.append(timing.observe(arrived + np.arange(1 - count, 1) / rate_hz, 0.0, arrived))
    assert is_fine(verdicts)
    assert timing.warnings() == []


def test_a_gap_restarts_the_signal_after_it():
    link = Link()
    link.run(1)
    stamps = link.now + np.array([0.001, 0.002, 0.3, 0.301])
    verdict = link.timing.observe(stamps, 0.0, link.now + 0.302)
    assert (verdict.dropped, verdict.restart, verdict.after_silence, link.timing.gaps) == (2, True, True, 1)


def test_a_backlog_is_stale_and_its_oldest_part_is_dropped():
    link = Link()
    link.run(1)
    verdict = link.send(5000)
    assert (verdict.stale, verdict.restart) == (5000, True)
    assert verdict.dropped == pytest.approx(5000 - 1110, abs=2)
    link.run(0.1)
    assert is_fine(link.run(1))


def test_a_lag_that_grows_is_stale_though_chunks_keep_coming():
    link = Link()
    link.run(1)
    stale = [link.send(10, late_s=0.005 * step).stale for step in range(1, 1000)]
    assert stale[:15] == [0] * 15
    assert set(stale[30:]) == {10}


def test_a_clock_that_stood_still_is_followed_after_a_while():
    link = Link()
    link.run(1)
    link.now, link.offset_s = link.now + 5, -5
    assert all(verdict.stale for verdict in link.run(2.9))
    link.run(0.2)
    assert is_fine(link.run(1))
    assert "5 s off" in link.timing.warnings()[0]


@pytest.mark.parametrize("offset_s", [0, 1.8e9, -50])
def test_any_clock_works_and_may_jump_back(offset_s):
    link = Link(offset_s)
    verdicts = link.run(1)
    link.offset_s -= 2
    assert is_fine(verdicts + link.run(1))
    assert link.timing.offset_s + link.offset_s == pytest.approx(0, abs=0.005)
    assert "jumped back 1 times" in link.timing.warnings()[1]


@pytest.mark.parametrize("drift", [1e-4, -1e-4])
def test_an_hour_of_drift_never_looks_stale(drift):
    link = Link()
    for step in range(36_000):
        link.offset_s = drift * step / 10
        assert not link.send(100).stale or step == 0


@pytest.mark.parametrize("rate_hz", [550, 10_000])
def test_another_rate_is_an_alarm_and_nothing_else(rate_hz):
    link = Link(rate_hz=rate_hz)
    assert is_fine(link.run(4, count=rate_hz // 100))
    assert link.timing.warnings() == [f"Rate alarm: the stream declares 1000 Hz, but sends {rate_hz} Hz."]


def test_a_chunk_without_a_time_is_dropped():
    link = Link()
    link.run(1)
    assert link.timing.observe(np.full(3, np.nan), 0.0, link.now).dropped == 3
    assert is_fine(link.run(1))


@pytest.mark.parametrize("count", [1, 10, 250])
@pytest.mark.parametrize("silence_s", [0.05, 0.6])
def test_how_long_the_signal_was_away(count, silence_s):
    link = Link()
    link.run(3, count)
    link.now += silence_s
    assert link.send(count).lost_s == pytest.approx(silence_s, abs=0.005)


@pytest.mark.parametrize(("rate_hz", "is_off"), [(500, True), (900, False), (1100, False), (1250, True)])
def test_a_rate_far_from_the_declared_one_is_off_until_it_is_mended(rate_hz, is_off):
    link = Link(rate_hz=rate_hz)
    link.run(5)
    assert link.timing.is_off_rate == is_off
    link.rate_hz = 1000
    link.run(2.5)
    assert not link.timing.is_off_rate


def test_a_stall_with_its_backlog_is_no_other_rate():
    link, found = Link(), []
    for _ in range(4):
        link.run(2)
        link.send(900)
        found.append(link.timing.is_off_rate)
    assert not any(found)
