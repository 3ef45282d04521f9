"""The time of a hop with the EMG presets and with each group of features, on the simulated armband.

Run it with `python -m benchmarks.feature_hops`.
"""

import numpy as np

from benchmarks import timing
from nervelane.kernels.ops.emg_features.plan import NAMES
from nervelane.pipelines import load_recipe, train
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.stages.emg_features import GROUPS, EmgFeatures
from nervelane.pipelines.stages.envelope import BayesianEnvelope
from nervelane.service.cli.bench.hops import hop_times_us, warmed


def cases():
    yield "emg", load_recipe("emg"), 8, 1000
    yield "emg-hd", load_recipe("emg-hd"), 64, 1000
    yield "emg-hd", load_recipe("emg-hd"), 256, 2048
    stages = {name: EmgFeatures(use=[name]) for name in (*GROUPS, "DFTR")}
    stages |= {"all features": EmgFeatures(use=NAMES), "Bayesian envelope": BayesianEnvelope()}
    for name, stage in stages.items():
        yield name, load_recipe("emg-classic").model_copy(update={"features": (stage,)}), 8, 1000


def main():
    arguments = timing.options(__doc__, 1, several=True).parse_args()
    backends = timing.backends_of(arguments)
    print("Median µs for a hop of 50 ms: back to back / paced")
    for name, recipe, channels, rate_hz in cases():
        amplifier = SimulatedEmg(0, channels, rate_hz)
        model = train(recipe, [record(amplifier, 1)], backend=backends[0])
        chunks = np.array([amplifier.render("fist", model.layout.hop) for _ in range(120)])
        pushes = {backend: warmed(model, backend, chunks).push for backend in backends}
        times = [
            f"{backend} {paced['back_to_back']['p50']:6.0f} /{paced['p50']:6.0f}"
            for backend, paced in hop_times_us(pushes, chunks, arguments.seconds).items()
        ]
        print(
            f"{name:18}{channels:4} channels, {rate_hz} Hz,{model.width:5} features   {'   '.join(times)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
