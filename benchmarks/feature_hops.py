"""The time of a hop with the EMG presets and with each group of features, on the simulated armband.

Run it with `python -m benchmarks.feature_hops`.
"""

import argparse
import time

import numpy as np

from nervelane.kernels.backend import get_backend
from nervelane.kernels.emg_features.plan import NAMES
from nervelane.pipelines import Pipeline, load_recipe, train
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.stages.emg_features import GROUPS, EmgFeatures
from nervelane.pipelines.stages.envelope import BayesianEnvelope

_PAUSE_S = 0.01
_WARM_HOPS = 20


def hop_us(model, backend, chunks, pause_s):
    """The median time from samples to a decision."""
    pipeline, found = Pipeline(model, backend=backend), []
    for index, chunk in enumerate(chunks):
        if pause_s and index >= _WARM_HOPS:
            time.sleep(pause_s)
        start = time.perf_counter()
        pipeline.push(chunk)
        found.append(time.perf_counter() - start)
    return 1e6 * np.median(found[_WARM_HOPS:])


def cases():
    yield "emg", load_recipe("emg"), 8, 1000
    yield "emg-hd", load_recipe("emg-hd"), 64, 1000
    yield "emg-hd", load_recipe("emg-hd"), 256, 2048
    stages = {name: EmgFeatures(use=[name]) for name in (*GROUPS, "DFTR")}
    stages |= {"all features": EmgFeatures(use=NAMES), "Bayesian envelope": BayesianEnvelope()}
    for name, stage in stages.items():
        yield name, load_recipe("emg-classic").model_copy(update={"features": (stage,)}), 8, 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hops", type=int, default=100)
    parser.add_argument(
        "--backends", nargs="+", default=list(dict.fromkeys([get_backend("auto").name, "cpu"]))
    )
    arguments = parser.parse_args()
    print(f"{get_backend('auto').hardware()}. Median µs for a hop of 50 ms: back to back / paced")
    for name, recipe, channels, rate_hz in cases():
        amplifier = SimulatedEmg(0, channels, rate_hz)
        model = train(recipe, [record(amplifier, 1)])
        chunks = [amplifier.render("fist", model.layout.hop) for _ in range(_WARM_HOPS + arguments.hops)]
        times = [
            f"{backend} " + " /".join(f"{hop_us(model, backend, chunks, s):6.0f}" for s in (0, _PAUSE_S))
            for backend in arguments.backends
        ]
        print(
            f"{name:18}{channels:4} channels, {rate_hz} Hz,{model.width:5} features   {'   '.join(times)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
