"""The cleaned signal and the features, as other programs get them."""

import json
import subprocess
import sys

import numpy as np
import pylsl
import pytest
from scipy.signal import butter, periodogram, sosfilt

from tests.support.models import imagery, imagining
from tests.support.outlet import Amplifier
from tests.support.processes import PATIENCE_S, wait_for

RATE, SPEED = 250, 4
READER = """
import json, sys, time
from mne_lsl.stream import StreamLSL
stream = StreamLSL(bufsize=8, name=sys.argv[1]).connect(acquisition_delay=0.05, timeout=60)
while stream.n_new_samples < 1500:
    time.sleep(0.05)
values, times = stream.get_data(winsize=2)
about = stream.ch_names, stream.get_channel_types(), stream.get_channel_units(), stream.info["sfreq"]
print(json.dumps([*about, values.T.tolist(), times.tolist()]))
stream.disconnect()
"""


class Cap(Amplifier):
    """The simulated cap, in chunks that fit no hop."""

    def __init__(self, stream):
        def change(chunk, first):
            return imagining(60).take(first + np.arange(len(chunk)), axis=0, mode="wrap")

        about = {"labels": imagery().channels, "kind": stream, "change": change}
        super().__init__(stream, declared_hz=RATE, sent_hz=SPEED * RATE, chunks=(7, 61, 32), **about)

    def index_at(self, times):
        return (np.asarray(times) - self.started_at) * SPEED * RATE - 1


def offline(model, samples):
    """SciPy's filter, less the components that the model removes."""
    raw = imagining(60).take(np.arange(samples), axis=0, mode="wrap")
    passed = sosfilt(butter(2, 1, "highpass", fs=RATE, output="sos"), raw, axis=0)
    ica = next(own for own in model.learned.values() if "unmixing" in own)
    assert ica["removed"].any()
    return passed - passed @ ica["unmixing"][ica["removed"]].T @ ica["mixing"][:, ica["removed"]].T


def found_at(expected, values, near):
    """Where the values are in the expected signal."""
    starts = np.arange(round(near) - 100, round(near) + 100)
    return starts[np.argmin([np.abs(expected[at : at + len(values)] - values).mean() for at in starts])]


def inlet_of(name):
    (info,) = pylsl.resolve_byprop("name", name, timeout=PATIENCE_S)
    return pylsl.StreamInlet(info, recover=False)


def pulled(inlet, count):
    values, times = [], []

    def has_enough():
        for whole, part in zip((values, times), inlet.pull_chunk(0.1), strict=True):
            whole += part
        return len(times) >= count

    wait_for(has_enough)
    return np.array(values), np.array(times)


@pytest.fixture
def cap(service, stream):
    service.upload("imagery", imagery())
    service.upload("imagery2", imagery(asr=True))
    outputs = [
        {"kind": "lsl", "content": each, "name": f"{stream}-{each}"} for each in ("cleaned", "features")
    ]
    body = {"source": {"type": stream}, "model": "imagery", "deadline_ms": 5000, "outputs": outputs}
    service.call("PUT", "/v1/pipelines/head", json=body)
    with Cap(stream) as amplifier:
        yield amplifier


def test_mne_lsl_reads_what_offline_cleaning_gives(cap, stream):
    reader = subprocess.run(
        [sys.executable, "-c", READER, f"{stream}-cleaned"], capture_output=True, timeout=200
    )
    assert reader.returncode == 0, reader.stderr
    names, kinds, units, rate_hz, values, times = json.loads(reader.stdout.splitlines()[-1])
    assert (tuple(names), set(kinds), rate_hz) == (imagery().channels, {"eeg"}, RATE)
    assert {tuple(unit) for unit in units} == {(107, -6)}  # Volts, times 10 to the -6.
    expected, indices = offline(imagery(), cap.sent + 200), cap.index_at(times)
    start = found_at(expected, values, indices[0])
    np.testing.assert_allclose(values, expected[start : start + len(values)], atol=2e-3)
    np.testing.assert_allclose(indices, start + np.arange(len(values)), atol=8)


def test_features_are_named_and_a_swap_keeps_the_consumers_and_the_stamps(service, cap, stream):
    cleaned, features = (inlet_of(f"{stream}-{each}") for each in ("cleaned", "features"))
    about = features.info(PATIENCE_S)
    assert (about.type(), about.nominal_srate()) == ("Features", 10)
    assert about.get_channel_labels()[0] == "Fp1 log power 2-8 Hz"
    pulled(cleaned, 1)
    rows, times = pulled(features, 30)
    signal, stamps = pulled(cleaned, 900)
    end = int(np.flatnonzero(stamps == times[25])[0]) + 1
    hz, powers = periodogram(signal[end - 125 : end], RATE, "hann", axis=0)
    expected = np.log(
        [hz[1] * powers[(low <= hz) & (hz < high)].sum(axis=0) for low, high in ((2, 8), (8, 14))]
    )
    np.testing.assert_allclose(rows[25], expected.ravel(), atol=1e-3)

    service.call("PATCH", "/v1/pipelines/head", json={"model": "imagery2"})
    swapped_at = cap.sent
    wait_for(lambda: cap.index_at(pulled(cleaned, 1)[1][-1]) > swapped_at + 750)
    values, times = (each[:250] for each in pulled(cleaned, 250))
    start = found_at(offline(imagery(asr=True), cap.sent + 200), values, cap.index_at(times[0]))
    assert abs(cap.index_at(times[0]) - start) < 8  # ASR holds the signal back by 25 samples.

    service.call("PATCH", "/v1/pipelines/head", json={"outputs": []})
    with pytest.raises(pylsl.util.LostError):
        pulled(cleaned, 10**9)


def test_an_outlet_needs_a_model(service, stream):
    body = {"source": {"name": stream}, "outputs": [{"kind": "lsl", "content": "cleaned"}]}
    assert "needs a model" in service.refused(422, "PUT", "/v1/pipelines/head", json=body)
