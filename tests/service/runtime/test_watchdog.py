"""The deadlines, exactly, on a clock that the test turns."""

from itertools import pairwise
from types import SimpleNamespace

import pytest

from nervelane.pipelines import Decision
from nervelane.pipelines.engine.protocol import Report, SwitchState
from nervelane.service.runtime.watchdog import Watchdog


class Bench:
    def __init__(self):
        self.now, self.sent, self.faults, self._timers = 0.0, [], [], []
        self.watchdog = Watchdog(
            lambda: self.now,
            self._call_later,
            lambda message, overtake: self.sent.append(dict(message)),
            lambda: self.faults.append(self.now),
        )
        self.watchdog.safe_label, self.watchdog.armed = "stop", True
        self.watchdog.start()

    def _call_later(self, delay_s, callback):
        timer = (self.now + delay_s, callback)
        self._timers.append(timer)
        return SimpleNamespace(cancel=lambda: self._timers.remove(timer))

    def run_until(self, time):
        while self._timers and self._timers[0][0] <= time:
            assert len(self._timers) == 1
            self.now, callback = self._timers.pop()
            callback()
        self.now = time

    def report(self, state=None, *, alive_s=0.11, decision_s=0.16, waiting="warming_up", restarted=False):
        hops, now = [(Decision(state, "fist", 7, "fist", 1.0), self.now)] if state else [], self.now
        self.watchdog.report(Report(hops, now, now, now + alive_s, now + decision_s, restarted, waiting))

    def first(self, state, since=0.0):
        return next(m["sent_at"] for m in self.sent if m["state"] == state and m["sent_at"] > since)


@pytest.mark.parametrize("alive_s", [0.02, 0.11, 0.5])
def test_it_goes_safe_at_the_deadline_and_stays_so(alive_s):
    bench = Bench()
    bench.run_until(1)
    bench.report("active", alive_s=alive_s, decision_s=9)
    bench.run_until(5)
    assert bench.first("no_signal", since=1) == pytest.approx(1 + alive_s, abs=0.002)
    assert {(m["label"], m["sample"]) for m in bench.sent if m["sent_at"] > 1 + alive_s} == {("stop", None)}
    assert len(bench.faults) == 1


def test_a_message_goes_out_every_100_ms_and_only_a_hops_first_is_fresh():
    bench = Bench()
    for time in (1, 1.3, 1.6):
        bench.run_until(time)
        bench.report("active", alive_s=1, decision_s=1)
    bench.run_until(4)
    assert max(after["sent_at"] - before["sent_at"] for before, after in pairwise(bench.sent)) < 0.1
    assert [m["sent_at"] for m in bench.sent if m["fresh"]] == [1, 1.3, 1.6]
    assert [m["seq"] for m in bench.sent] == list(range(1, len(bench.sent) + 1))


def test_a_trickle_of_samples_does_not_keep_a_command_alive():
    bench = Bench()
    bench.report("active")
    for step in range(1, 20):
        bench.run_until(step * 0.05)
        bench.report()
    assert max(m["sent_at"] for m in bench.sent if m["state"] == "active") < 0.16


@pytest.mark.parametrize(
    "report",
    [
        {"state": "active", "alive_s": -0.001},
        {"waiting": "late"},
        {"restarted": True},
        {"state": "bad_signal"},
    ],
)
def test_a_late_report_or_a_break_ends_the_command_at_once(report):
    bench = Bench()
    bench.report("active")
    count = len(bench.sent)
    bench.report(**report)
    assert {m["label"] for m in bench.sent[count:]} == {"stop"}


def test_a_command_from_before_a_disarm_is_not_repeated_after_arming():
    bench = Bench()
    bench.report("active", alive_s=9, decision_s=9)
    count = len(bench.sent)
    bench.watchdog.armed = False
    bench.report("active", alive_s=9, decision_s=9)  # It was already in the pipe.
    assert {m["state"] for m in bench.sent[count:]} == {"disarmed"}
    bench.watchdog.armed = True
    bench.run_until(1)
    assert {m["label"] for m in bench.sent[count:]} == {"stop"}


def test_no_hop_is_a_command_until_the_engine_has_heard_of_a_disarm():
    bench = Bench()
    bench.watchdog.armed = False
    bench.watchdog.armed = True
    for stops, reason in ((0, "awaiting_rest"), (1, None)):
        hops = [(Decision("active", "fist", 7, "fist", 1.0), 0.0)]
        bench.watchdog.report(Report(hops, 0.0, 0.0, 9.0, 9.0, False, "warming_up", stops))
        assert (bench.sent[-1]["reason"], bench.sent[-1]["label"]) == (reason, "stop" if reason else "fist")


def test_every_message_counts_the_events_so_far():
    bench = Bench()
    event = Decision("active", "target", 7, event={"marker": "row", "sample": 0})
    bench.watchdog.report(Report([(event, 0.0)] * 2, 0.0, 0.0, 0.2, 0.1, False, "idle"))
    bench.run_until(0.3)
    assert [message.get("events") for message in bench.sent[:3]] == [None, 1, 2]
    assert {message["events"] for message in bench.sent[3:]} == {2} and bench.sent[-1]["state"] == "no_signal"


def test_sleep_stops_commands_before_the_engine_has_heard_of_it():
    bench = Bench()
    bench.report("active", alive_s=9, decision_s=9)
    count = len(bench.sent)
    bench.watchdog.set_switch(SwitchState(asleep=True, mode="fine"))
    bench.report("active", alive_s=9, decision_s=9)
    bench.run_until(1)
    assert {(m["reason"], m["label"], m["mode"]) for m in bench.sent[count:]} == {("asleep", "stop", "fine")}


def test_no_heartbeat_repeats_a_brief_gesture():
    bench = Bench()
    snap = Decision("active", "snap", 7, event={"gesture": "snap", "sample": 7})
    bench.watchdog.report(Report([(snap, 0.0)], 0.0, 0.0, 9.0, 9.0, False, "warming_up"))
    bench.run_until(1)
    assert [m["label"] for m in bench.sent if m["label"] != "stop" or "event" in m] == ["snap"]
    assert bench.sent[-1]["reason"] == "repeat"
