"""What goes wrong with a stream, against a real LSL outlet."""

import signal
import time

import numpy as np
import psutil
import pylsl
import pytest

from nervelane.pipelines import Recording, train
from tests.support.models import CHANNELS, altered, emg, held, recipe, save_npz
from tests.support.outlet import Amplifier, holding, make_outlet
from tests.support.processes import running, wait_for


def stays_safe(subscriber, since, heartbeats=8):
    """From the first `no_signal` on, the gesture is not repeated."""
    lost = subscriber.wait(state="no_signal", sample=None, since=since)
    wait_for(lambda: len(subscriber.messages) > lost + heartbeats)
    assert {(m["state"], m["label"], m["fresh"]) for m in subscriber.messages[lost:]} == {
        ("no_signal", "rest", False)
    }


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_an_outlet_that_is_killed_or_frozen_in_a_gesture(follow, stream, tmp_path, fault):
    file = save_npz(tmp_path / "fist.npz", Recording.from_array(held("fist"), 1000, channels=CHANNELS))
    subscriber = follow()
    with running("play", file, "--name", stream, "--loop") as player:
        subscriber.wait(label="fist")
        player.send_signal(fault)
        stays_safe(subscriber, since=len(subscriber.messages))
        # The frozen process still holds its connection, and a new outlet takes its place all the same.
        with Amplifier(stream, gesture="open"):
            subscriber.wait(label="open")


def test_an_outlet_that_falls_silent_and_resumes(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream) as amplifier:
        run = subscriber.messages[subscriber.wait(label="fist")]["run"]
        amplifier.is_silent = True
        stays_safe(subscriber, since=len(subscriber.messages))
        service.wait_for_status("hand", "sends nothing")
        resumed, amplifier.is_silent = len(subscriber.messages), False
        back = subscriber.wait(label="fist", since=resumed, run=run)
        assert "warming_up" in [message["state"] for message in subscriber.messages[resumed:back]]
        status = service.status("hand")
    assert status["counts"]["gaps"] == 1
    assert status["problem"] is None


@pytest.mark.slow
def test_it_comes_back_twenty_times_and_nothing_leaks(service, follow, stream):
    subscriber, engine = follow(), service.engine()
    used, runs = [], set()
    for _ in range(20):
        start = len(subscriber.messages)
        with Amplifier(stream):
            active = subscriber.wait(label="fist", since=start)
            used.append((engine.num_threads(), engine.num_fds(), engine.memory_info().rss))
        hops = subscriber.hops(start, active)
        assert hops[0]["sample"] == 199
        assert hops[0]["state"] != "active"
        runs.add(hops[0]["run"])
        subscriber.wait(state="no_signal", sample=None)
    assert len(runs) == 20
    assert service.status("hand")["counts"]["reconnects"] == 19
    # The least of several, since a search for streams holds a few sockets for a moment.
    early, late = np.min(used[2:7], axis=0), np.min(used[-5:], axis=0)
    assert np.all(late <= early + np.array([0, 0, 8 << 20]))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"declared_hz": 500}, 'Model "grip" expects 8 channels at 1000 Hz, but stream "{}" has 8 at 500 Hz'),
        ({"labels": ["A", "B", "C", "D", "E", "F", "G", "H"]}, "needs the channels EMG1, EMG2"),
        ({"labels": CHANNELS[:7], "change": lambda chunk, _: chunk[:, :7]}, "needs the channels EMG8, but"),
        ({"units": "counts"}, "expects microvolts"),
    ],
)
def test_it_comes_back_as_another_stream(service, follow, stream, other, words):
    subscriber = follow()
    with Amplifier(stream, source_id="same"):
        subscriber.wait(label="fist")
    since = len(subscriber.messages)
    with Amplifier(stream, source_id="same", **other):
        service.wait_for_status("hand", words.format(stream))
        stays_safe(subscriber, since)


def test_a_model_without_channel_names_notices_other_labels_too(service, follow, stream):
    service.upload("unnamed", train(recipe(), [altered(emg(), channels=None)], backend="cpu"))
    subscriber = follow(model="unnamed")
    with Amplifier(stream):
        subscriber.wait(label="fist")
        assert "by position" in service.status("hand")["warnings"][0]
    with Amplifier(stream, labels=CHANNELS[::-1]):
        assert service.wait_for_status("hand", "are now EMG8, EMG7")["state"] == "no_signal"


def test_a_stalled_engine_skips_what_has_gone_stale(service, follow, stream):
    subscriber, engine = follow(), service.engine()
    with Amplifier(stream) as amplifier:
        subscriber.wait(label="fist")
        engine.suspend()
        try:
            lost = subscriber.wait(state="no_signal", sample=None)
            amplifier.gesture, start = "open", amplifier.sent
            wait_for(lambda: amplifier.sent > start + 2000)
            amplifier.gesture = "flexion"
            wait_for(lambda: amplifier.sent > start + 4000)
        finally:
            engine.resume()
        first = subscriber.messages[subscriber.wait(state="active", since=lost)]
    assert first["label"] == "flexion"
    assert service.status("hand")["counts"]["skipped_samples"] > 3000


@pytest.mark.parametrize("stamping", ["dated back", "dated ahead", "all now"])
def test_ten_thousand_samples_at_once(service, follow, stream, stamping):
    subscriber = follow()
    backlog = np.vstack([held("rest")[:500], held("open", 9.5)])
    with Amplifier(stream, gesture="rest") as amplifier:
        start = subscriber.wait(state="active")
        with amplifier.lock:
            steps = {"dated back": np.arange(-10_000, 0), "dated ahead": np.arange(10_000)}.get(stamping, 0)
            amplifier.outlet.push_chunk(
                backlog, (pylsl.local_clock() + np.zeros(10_000) + steps / 1000).tolist()
            )
        amplifier.gesture = "flexion"
        subscriber.wait(label="flexion")
    assert "open" not in {message["label"] for message in subscriber.messages[start:]}
    assert service.status("hand")["counts"]["skipped_samples"] > 9000


def test_unstamped_bursts_give_no_gaps(service, follow, stream):
    subscriber = follow(deadline_ms=500)
    with Amplifier(stream, chunks=(9, 12, 90, 120), stamp_offset_s=None):
        start = subscriber.wait(label="fist")
        wait_for(lambda: len(subscriber.hops(start)) > 40)
        status = service.status("hand")
        assert {message["state"] for message in subscriber.messages[start:]} == {"active"}
    assert (status["counts"]["gaps"], status["counts"]["skipped_samples"], status["warnings"]) == (0, 0, [])


def test_stamps_in_unix_time_and_stamps_that_jump_back(service, follow, stream):
    subscriber, began = follow(), pylsl.local_clock()
    with Amplifier(stream, stamp_offset_s=time.time() - pylsl.local_clock()) as amplifier:
        subscriber.wait(label="fist")
        service.wait_for_status("hand", "off the LSL clock", "warnings")
        amplifier.stamp_offset_s -= 2
        amplifier.gesture = "open"
        subscriber.wait(label="open")
        service.wait_for_status("hand", "jumped back", "warnings")
    # The times that subscribers get are on the LSL clock all the same, and don't jump back.
    commands = [message for message in subscriber.hops() if message["state"] == "active"]
    assert all(began <= message["timestamp"] <= message["sent_at"] for message in commands)
    assert np.all(np.diff([message["timestamp"] for message in commands]) > 0)


def test_a_rate_alarm(service, follow, stream):
    follow()
    with Amplifier(stream, sent_hz=550):
        status = service.wait_for_status("hand", "Rate alarm: the stream declares 1000 Hz", "warnings")
    assert status["stream"]["measured_rate"] == pytest.approx(550, rel=0.2)


def test_streams_are_chosen_by_name_type_and_source_id(service, follow):
    name = 'Bob\'s "best" arm'
    markers = make_outlet(name, 1, 0, "string", "Markers", source_id="left")
    with Amplifier(name, source_id="left"), Amplifier(name, source_id="right", kind="ExG", gesture="open"):
        follow("unsure", {"name": name})
        by_id, by_type = (
            follow("a", {"name": name, "source_id": "left"}),
            follow("b", {"name": name, "type": "ExG"}),
        )
        by_id.wait(label="fist")
        by_type.wait(label="open")
        status = service.wait_for_status("unsure", "2 streams have name")
    assert 'source_id "left"' in status["problem"]
    assert 'source_id "right"' in status["problem"]
    assert not markers.have_consumers()


def test_a_stream_that_is_not_found_gets_advice(service, follow):
    follow()
    problem = service.wait_for_status("hand", "No stream has name")["problem"]
    assert all(words in problem for words in ("--lsl-scope", "host networking", "KnownPeers"))


def with_extras(chunk, first):
    """A trigger before the signal, and a counter and an auxiliary input after it."""
    counter = first + np.arange(len(chunk))[:, None]
    return np.hstack([counter % 2, chunk, counter, counter * 0])


def in_volts_backwards(chunk, _):
    return chunk[:, ::-1].astype(np.float64) / 1e6


LAYOUTS = {
    "no metadata": ({"labels": None, "units": None}, {}),
    "typed extras": (
        {"change": with_extras, "labels": None, "types": ["Trigger", *["EMG"] * 8, "Counter", "AUX"]},
        {},
    ),
    "signal typed as AUX": ({"labels": None, "types": "AUX"}, {}),
    "other order, case, padding and unit": (
        {
            "change": in_volts_backwards,
            "labels": [f"{name.lower()}.." for name in CHANNELS[::-1]],
            "units": "Volts",
        },
        {},
    ),
    "millivolts as int32": (
        {"change": lambda chunk, _: chunk * 1000, "units": "nV", "value_format": "int32"},
        {},
    ),
    "labels and unit overridden": (
        {"change": in_volts_backwards, "value_format": "double64"},
        {"labels": CHANNELS[::-1], "unit": "V"},
    ),
    "channels chosen": (
        {"change": with_extras, "labels": None},
        {"channels": [f"ch{n}" for n in range(2, 10)]},
    ),
}


def test_every_layout_of_the_same_signal_gives_the_gesture(follow, stream):
    """All at once, which also shows several pipelines running side by side."""
    amplifiers = [
        Amplifier(f"{stream}-{case}", gesture="flexion", **made) for case, (made, _) in LAYOUTS.items()
    ]
    try:
        subscribers = [
            follow(f"p{number}", {"name": f"{stream}-{case}", **source})
            for number, (case, (_, source)) in enumerate(LAYOUTS.items())
        ]
        for subscriber in subscribers:
            subscriber.wait(label="flexion")
            assert {message["prediction"] for message in subscriber.hops()} == {"flexion"}
    finally:
        for amplifier in amplifiers:
            amplifier.close()


def test_markers_gate_the_output(service, follow, stream):
    markers = make_outlet(f"{stream}-cues", 1, 0, "string", "Markers")
    subscriber = follow(markers={"source": {"name": f"{stream}-cues"}, "cues": ["go"], "duration_ms": 60_000})
    with Amplifier(stream):
        subscriber.wait(state="idle", prediction="fist")
        wait_for(markers.have_consumers)
        assert "active" not in {message["state"] for message in subscriber.messages}
        cued_at = pylsl.local_clock() + 0.5  # This marker comes before its sample.
        markers.push_chunk([[b"\xff\xfe"], [b"go"]], [cued_at - 0.4, cued_at])
        first = subscriber.messages[subscriber.wait(label="fist")]
        assert first["timestamp"] >= cued_at + 0.1984  # 199 samples after the one nearest to the cue.
        markers.push_sample(["stop"], pylsl.local_clock() - 0.1)  # And this one after.
        subscriber.wait(state="idle")
    assert service.status("hand")["counts"]["markers"] == 3


def test_a_trigger_channel_gates_the_output(service, follow, stream):
    pulse = [10**9]

    def with_trigger(chunk, first):
        since_pulse = first + np.arange(len(chunk))[:, None] - pulse[0]
        return np.hstack([chunk, 7 * ((since_pulse >= 0) & (since_pulse < 25))])

    subscriber = follow(markers={"channel": "TRIG", "cues": ["7"], "duration_ms": 2000})
    with Amplifier(stream, change=with_trigger, labels=[*CHANNELS, "TRIG"]) as amplifier:
        subscriber.wait(state="idle")
        pulse[0] = amplifier.sent + 205  # It spans three chunks.
        subscriber.wait(label="fist")
        subscriber.wait(state="idle")
    assert service.status("hand")["counts"]["markers"] == 1


def test_nothing_is_left_of_deleted_pipelines(service, stream):
    engine = psutil.Process(service.engine().pid)
    with Amplifier(stream) as amplifier:
        service.call("PUT", "/v1/pipelines/brief", json=holding(stream))
        service.wait_for_status("brief", "active", "state")
        threads = engine.num_threads()
        service.call("DELETE", "/v1/pipelines/brief")
        wait_for(lambda: not amplifier.outlet.have_consumers())
    assert wait_for(lambda: engine.num_threads() < threads)
    assert "brief" not in service.http.get("/metrics").text
