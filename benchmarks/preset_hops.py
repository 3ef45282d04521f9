"""The hop of the presets' real models, through `Pipeline.push` with the quality check and the policy.

Each is trained on public recordings, and is given a part that it hasn't seen. With several back ends, their
outputs are compared first. Run it with `python -m benchmarks.preset_hops DATA_FOLDER`.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import peers, timing
from benchmarks.electrodes import read_hd
from nervelane.pipelines import Pipeline, read_recording, train
from nervelane.service.cli.bench.hops import hop_times_us, warmed

_PLAYED_HOPS = 300
_MOST_DIFFERENCE = 0.03
"""A count such as ZC may differ by one across back ends, which moves a few of a hundred trees."""


def emg(data):
    file = data / "emg_3dc/participant03.npz"
    return [read_recording(file, reps="0-3")], read_recording(file, reps="4-7"), {}


def emg_hd(data):
    return [read_hd(data, "Train")], read_hd(data, "Test"), {"settle_s": 1}


def motor_imagery(data):
    *runs, played = map(read_recording, sorted(data.glob("eeg_mi/S001*_16ch.edf")))
    return runs, played, {"classes": ["T1", "T2"]}


MATERIAL = {"emg": emg, "emg-hd": emg_hd, "motor-imagery": motor_imagery}


def main():
    parser = timing.options(__doc__, 2, several=True)
    parser.add_argument("data", type=Path)
    parser.add_argument("--presets", nargs="+", choices=MATERIAL, default=list(MATERIAL))
    arguments = parser.parse_args()
    backends = timing.backends_of(arguments)
    for preset in arguments.presets:
        training, played, options = MATERIAL[preset](arguments.data)
        model = train(preset, training, backend=backends[0], **options)
        hop = model.layout.hop
        signal = played.read(0, hop * min(played.samples // hop, _PLAYED_HOPS)).astype(np.float32, "C")
        outputs = [Pipeline(model, backend=backend).push(signal) for backend in backends]
        rows = np.array([[list(decision.probabilities.values()) for decision in each] for each in outputs])
        worst = np.ptp(rows, axis=0).max()
        assert worst <= _MOST_DIFFERENCE, f"the back ends' probabilities differ by {worst}"
        print(
            f"{preset}: {len(model.channels)} channels at {model.rate_hz:g} Hz, {model.width} features. "
            f"States: {dict(Counter(decision.state for decision in outputs[0]))}."
            + f" The back ends agree within {worst:.4f}."
            * (len(backends) > 1)
        )
        chunks = signal.reshape(-1, hop, len(model.channels))
        pushes = {f"Nervelane, {backend}": warmed(model, backend, chunks).push for backend in backends}
        if "cuda" in backends:
            pushes["An empty graph"] = peers.empty_graph()
        timing.print_hops(hop_times_us(pushes, chunks, arguments.seconds))


if __name__ == "__main__":
    main()
