"""What goes wrong with a signal, against a real LSL outlet. The pipeline's own tests have the details."""

import numpy as np
import pytest

from tests.support.models import CHANNELS
from tests.support.outlet import Amplifier
from tests.support.processes import wait_for


def on_channel_3(values):
    def change(chunk, first):
        chunk[:, 2] = values(chunk[:, 2], (first + np.arange(len(chunk))) / 1000)
        return chunk

    return change


FAULTS = {
    "flat": on_channel_3(lambda signal, time_s: 0),
    "clipped": on_channel_3(lambda signal, time_s: np.clip(signal - signal.mean(), -20, 20)),
    "mains": on_channel_3(lambda signal, time_s: signal + 1000 * np.sin(2 * np.pi * 50 * time_s)),
    "invalid": on_channel_3(lambda signal, time_s: np.nan),
}


def test_a_faulty_channel_is_named_and_stops_commands_until_it_is_mended(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream) as amplifier, service.subscribe("hand", "signal") as viewer:
        healthy = amplifier.change
        for problem, fault in FAULTS.items():
            subscriber.wait(label="fist")
            amplifier.change = fault
            faults = [{"channel": "EMG3", "problem": problem, "matters": True}]
            service.wait_for_status("hand", str(faults), "faults")
            viewer.wait(faults=faults)
            subscriber.wait(state="bad_signal")
            amplifier.change = healthy
        subscriber.wait(label="fist")


def test_scattered_nans_are_counted_and_do_no_harm(service, follow, stream):
    random = np.random.default_rng(0)
    subscriber = follow()
    with Amplifier(
        stream, change=lambda chunk, _: np.where(random.random(chunk.shape) < 0.02, np.nan, chunk)
    ):
        start = subscriber.wait(label="fist")
        wait_for(lambda: len(subscriber.hops(start)) > 10)
    assert {message["prediction"] for message in subscriber.hops()} == {"fist"}
    assert service.status("hand")["counts"]["invalid_values"] > 50


def test_ten_times_the_amplitude_is_reported_at_rest_and_stops_a_gesture(service, follow, stream):
    subscriber = follow()
    with Amplifier(stream, gesture="rest", change=lambda chunk, _: 10 * chunk) as amplifier:
        service.wait_for_status("hand", "Amplitude mismatch", "warnings")
        amplifier.gesture = "fist"
        service.wait_for_status("hand", "too_large", "faults")
        subscriber.wait(state="bad_signal")


def test_a_pipeline_without_a_model_shows_the_signal_and_its_quality(service, follow, stream):
    subscriber = follow(model=None)

    def known(chunk, first):
        chunk = FAULTS["flat"](chunk, first)
        chunk[:, 0] = (first + np.arange(len(chunk))) % 10
        return chunk / 1000

    with Amplifier(stream, change=known, units="mV"), service.subscribe("hand", "signal") as viewer:
        frame = viewer.messages[
            viewer.wait(
                lambda frame: {"channel": "EMG3", "problem": "flat", "matters": True} in frame["faults"]
            )
        ]
        subscriber.wait(state="idle", prediction=None, model=None)
    assert (frame["channels"], frame["unit"], frame["samples_per_point"]) == (list(CHANNELS), "uV", 10)
    assert frame["low"][0] == [0] * len(frame["low"][0])
    assert frame["high"][0] == pytest.approx([9] * len(frame["high"][0]))
