"""What cleaning adds to a hop, and whether a refit in the service costs one. The signal is simulated.

Run it with `python -m benchmarks.live_cleaning`.
"""

import argparse
import time

import mne
import numpy as np

from benchmarks import mixtures
from benchmarks.serving import serving, spread
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Pipeline, Recording, load_recipe, train
from tests.support.outlet import Amplifier

CAPS = {16: ("biosemi16", 250), 64: ("biosemi64", 1000), 256: ("biosemi256", 2048)}
SECONDS = 12
COMPONENTS = "/v1/pipelines/hand/components"


def cap(count):
    """The channels, the rate, and the signal with blinks: as in training, and under a turned cap."""
    channels, rate_hz = mne.channels.make_standard_montage(CAPS[count][0]).ch_names, CAPS[count][1]
    truth = mixtures.simulated_background(channels, SECONDS, rate_hz, 0)
    blinks = (
        mixtures.artifacts(["eye"], channels, len(truth), rate_hz, 3, turned_deg=turn) for turn in (0, 30)
    )
    return channels, rate_hz, *(mixtures.mixed(truth, each).astype(np.float32) for each in blinks)


def model_of(channels, rate_hz, signal, stages, hop_ms):
    recipe = {
        "window_ms": 500,
        "hop_ms": hop_ms,
        "signal": [{"stage": "filter", "highpass_hz": 1, "order": 2}, *({"stage": name} for name in stages)],
        "features": [{"stage": "band_power", "bands_hz": [[8, 13]]}],
        "classifiers": [{"stage": "logistic", "penalty": 1e4}],
    }
    labels = np.array(["rest", "move"])[np.arange(len(signal)) // rate_hz % 2]
    return train(
        load_recipe(recipe), [Recording.from_array(signal, rate_hz, channels=channels, labels=labels)]
    )


def hop_times(count):
    """Hops of 50 ms, back to back, so that ASR has an update in each."""
    channels, rate_hz, signal, _ = cap(count)
    for stages in ((), ("repair", "ica"), ("asr",)):
        model = model_of(channels, rate_hz, signal, stages, 50)
        for backend in dict.fromkeys(("cpu", get_backend("auto").name)):
            pipeline, times = Pipeline(model, backend=backend), []
            for start in range(0, len(signal), model.layout.hop):
                began = time.perf_counter()
                pipeline.push(signal[start : start + model.layout.hop])
                times.append(1e6 * (time.perf_counter() - began))
            what = f"{count} channels, {backend}, {'+'.join(stages) or 'no cleaning'}"
            print(f"{what:36}{spread(times[20:], (50, 99), 0)}", flush=True)


def during_refits(count, refits):
    channels, rate_hz, signal, turned = cap(count)
    model = model_of(channels, rate_hz, signal, ("repair", "ica"), 20)
    hop = model.layout.hop

    def change(chunk, first):
        return turned.take(first + np.arange(len(chunk)), axis=0, mode="wrap")

    with (
        serving(model, refit={"every_s": None, "window_s": SECONDS}) as (service, stream),
        Amplifier(stream, declared_hz=rate_hz, chunks=(hop,), labels=channels, kind="EEG", change=change),
        service.subscribe("hand") as subscriber,
    ):
        first = subscriber.wait(lambda message: message["state"] in ("active", "rejected"))
        start = subscriber.wait(lambda message: (message["sample"] or 0) > SECONDS * rate_hz)
        for _ in range(refits):
            service.call("POST", f"{COMPONENTS}/reset")
            began = time.perf_counter()
            ending = service.call("POST", f"{COMPONENTS}/refit")["refit"]
            print(
                f"A refit took {time.perf_counter() - began:.2f} s: {ending['problem'] or ending['outcome']}"
            )
            latest = subscriber.hops()[-1]["sample"]
            stop = subscriber.wait(
                lambda message, latest=latest: (message["sample"] or 0) > latest + rate_hz / 2
            )
    print(f"{count} channels at {rate_hz} Hz:  hops  missed  not decided; latency in ms: p50, p99, most")
    for name, hops in (
        ("before", subscriber.hops(first, start)),
        ("during refits", subscriber.hops(start, stop)),
    ):
        missed = (hops[-1]["sample"] - hops[0]["sample"]) // hop + 1 - len(hops)
        undecided = sum(message["state"] not in ("active", "rejected") for message in hops)
        print(f"{name:24}{len(hops):6}{missed:8}{undecided:13}{spread([m['latency_ms'] for m in hops])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--hops", type=int, nargs="*", choices=CAPS, default=list(CAPS), help="channel counts"
    )
    parser.add_argument("--refits", type=int, default=3)
    parser.add_argument("--refit-channels", type=int, choices=CAPS, default=64)
    arguments = parser.parse_args()
    print(f"{get_backend('auto').hardware()}. µs for each hop: p50, p99")
    for count in arguments.hops:
        hop_times(count)
    if arguments.refits:
        during_refits(arguments.refit_channels, arguments.refits)


if __name__ == "__main__":
    main()
