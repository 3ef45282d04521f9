"""`predict` with the reference hop on a recording in memory, beside the peers' way with a whole recording.

Nervelane's time runs from the call to the last decision, with the quality check and the policy. The peers get
the recording's start, and give only probabilities. Run it with `python -m benchmarks.throughput`.
"""

import os
import time
from collections import deque
from functools import partial

import numpy as np

from benchmarks import peers, reference, timing
from nervelane.pipelines import Recording, predict


def recording_of(case, chunks):
    signal = chunks.reshape(-1, chunks.shape[2])
    return Recording.from_array(signal, case.model.rate_hz, channels=case.model.channels)


def print_speed(title, call, signal_s, seconds):
    call()  # Kernels for long chunks compile on their first use.
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        times.append(timing.seconds(call, 1, warm=False))
    speeds = signal_s / np.percentile(times, (50, 0, 100))
    print(
        f"{title:38}{signal_s:10.0f}{len(times):6}" + "".join(f"{speed:10,.0f}" for speed in speeds),
        flush=True,
    )


def main():
    parser = timing.options(__doc__, 2, several=True)
    parser.add_argument("--channels", type=int, default=256)
    parser.add_argument("--minutes", type=float, default=5, help="of signal, at 126 MB each for 256 channels")
    parser.add_argument("--peer-seconds", type=float, default=20, help="of signal for the peers")
    names = ["treelite", "scikit-learn", "cupyx"]
    parser.add_argument("--peers", nargs="*", choices=names, default=names)
    arguments = parser.parse_args()
    backends, case = timing.backends_of(arguments), reference.build(arguments.channels)
    model, hop_s = case.model, case.model.layout.hop / case.model.rate_hz
    chunks = case.chunks.take(range(round(60 * arguments.minutes / hop_s)), axis=0, mode="wrap")
    others = peers.available(case, arguments.peers, backends, most_threads=os.cpu_count())

    start = chunks[:100]
    expected, outputs = (
        case.peer(peers.ScikitLearn).decode(start),
        [peer.decode(start) for peer in others.values()],
    )
    for backend in backends:
        outputs.append(
            reference.probabilities_of(list(predict(model, recording_of(case, start), backend=backend)))
        )
    worst = max(reference.check_agreement(each, expected) for each in outputs)
    print(f"{case}. Probabilities agree within {worst:.4f}.")

    print(f"{'Times real time':38}{'signal, s':>10}  runs    median      best     worst")
    whole, part = recording_of(case, chunks), chunks[: round(arguments.peer_seconds / hop_s)]
    for backend in backends:
        print_speed(
            f"Nervelane, {backend}",
            lambda backend=backend: deque(predict(model, whole, backend=backend), 0),
            len(chunks) * hop_s,
            arguments.seconds,
        )
    for title, peer in others.items():
        print_speed(title, partial(peer.decode, part), len(part) * hop_s, arguments.seconds)


if __name__ == "__main__":
    main()
