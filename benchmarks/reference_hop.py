"""The reference hop through `Pipeline.push`, beside an empty CUDA graph and SciPy with Treelite.

The hop is 6 float64 biquads, a channels x channels projection, 4 Hudgins features and a 500-tree, 8-class
forest that is fully grown on 3,000 rows, on simulated noise. Nervelane's times include the quality check and
the decision policy. Run it with `python -m benchmarks.reference_hop`.
"""

import argparse
import os
import time
from functools import partial

import numpy as np
import treelite
from scipy.signal import sosfilt
from sklearn.ensemble import RandomForestClassifier

from nervelane.kernels.backend import get_backend
from nervelane.kernels.growth.cpu import from_scikit_learn
from nervelane.pipelines import Model, Pipeline, Recording, train
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.stages.trees import to_learned

SHAPES = {8: (1000, 10, 200), 256: (2048, 20, 400), 1024: (30_000, 300, 3000)}
"""For each channel count: the rate, and the samples in a hop and in a window."""
PAUSE_S = 0.01
ROUNDS = 5


def hudgins(window):
    steps = np.diff(window, axis=0)
    crossings = np.count_nonzero(window[1:] * window[:-1] < 0, axis=0)
    turns = np.count_nonzero(steps[1:] * steps[:-1] < 0, axis=0)
    return np.concatenate(
        [np.abs(window).mean(axis=0), crossings, turns, np.abs(steps).sum(axis=0)], dtype=np.float32
    )


class Peer:
    """The same hop with SciPy, NumPy and Treelite."""

    def __init__(self, sos, channels, window):
        self.sos, self.state = sos, np.zeros((len(sos), 2, channels))
        self.matrix = (np.eye(channels) - 1 / channels).astype(np.float32)
        self.window = np.zeros((window, channels), np.float32)
        self.forest, self.threads = None, 1

    def features(self, chunk):
        filtered, self.state = sosfilt(self.sos, chunk, axis=0, zi=self.state)
        self.window[: -len(chunk)] = self.window[len(chunk) :]
        self.window[-len(chunk) :] = filtered.astype(np.float32) @ self.matrix
        return hudgins(self.window)

    def push(self, chunk):
        return treelite.gtil.predict(self.forest, self.features(chunk)[None], nthread=self.threads).ravel()


def build(channels):
    """A model, a peer with the same filter and forest, and chunks to push."""
    rate_hz, hop, window = SHAPES[channels]
    random = np.random.default_rng(0)
    signal = random.normal(0, 30, (400 * hop, channels)).astype(np.float32)
    signal[0] = 0  # Nervelane subtracts the first sample, and the peer doesn't.
    recipe = {
        "window_ms": 1000 * window / rate_hz,
        "hop_ms": 1000 * hop / rate_hz,
        "signal": [
            {"stage": "filter", "highpass_hz": 20, "lowpass_hz": 450, "notch_hz": [50, 100]},
            {"stage": "reference"},
        ],
        "features": [{"stage": "hudgins"}],
        "classifiers": [{"stage": "random_forest", "trees": 500}],
    }
    labels = np.repeat([f"class{number}" for number in range(8)], 50 * hop)
    draft = train(load_recipe(recipe), [Recording.from_array(signal, rate_hz, labels=labels)], backend="cpu")
    sos, chunks = draft.learned["signal.0"]["sos"], np.split(signal, 400)
    assert len(sos) == 6

    # Random labels on rows like the signal's own give the deepest trees that 3,000 rows can.
    scout = Peer(sos, channels, window)
    seen = np.array([scout.features(chunk) for chunk in chunks])[window // hop :]
    rows = random.normal(seen.mean(axis=0), seen.std(axis=0), (3000, seen.shape[1])).astype(np.float32)
    forest = RandomForestClassifier(500, n_jobs=-1, random_state=0).fit(rows, random.integers(8, size=3000))
    trees = to_learned(from_scikit_learn(forest.estimators_, forest.n_classes_).trees)
    model = Model(draft.blueprint, {**draft.learned, "classifiers.0": draft.learned["classifiers.0"] | trees})
    peer = Peer(sos, channels, window)
    peer.forest = treelite.sklearn.import_model(forest)
    return model, peer, chunks


def check_agreement(pipelines, peer, chunks):
    """Rounding can send a row down the other branch of a few trees, so the bound is a few trees' worth."""
    worst = 0.0
    for chunk in chunks[:100]:
        expected = peer.push(chunk)
        for decision in (decision for pipeline in pipelines for decision in pipeline.push(chunk)):
            worst = max(worst, np.abs(list(decision.probabilities.values()) - expected).max())
    assert worst <= 5 / 500, f"the probabilities differ by {worst}"
    return worst


def empty_graph():
    import cupy

    stream = cupy.cuda.Stream(non_blocking=True)
    kernel = cupy.RawKernel('extern "C" __global__ void nothing() {}', "nothing")
    kernel.compile()
    with stream:
        stream.begin_capture()
        kernel((1,), (1,), ())
        graph = stream.end_capture()

    def push(chunk):
        graph.launch(stream)
        stream.synchronize()

    return push


def times_us(push, chunks, paced):
    found = []
    for chunk in chunks:
        if paced:
            time.sleep(PAUSE_S)
        start = time.perf_counter_ns()
        push(chunk)
        found.append((time.perf_counter_ns() - start) / 1000)
    return found


def with_threads(peer, threads, chunk):
    peer.threads = threads
    return peer.push(chunk)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channels", type=int, choices=SHAPES, default=256)
    parser.add_argument("--hops", type=int, default=100, help=f"in each of {ROUNDS} interleaved rounds")
    arguments = parser.parse_args()
    backend = get_backend("auto")
    model, peer, chunks = build(arguments.channels)
    pipelines = {name: Pipeline(model, backend=name) for name in dict.fromkeys([backend.name, "cpu"])}
    worst = check_agreement(pipelines.values(), peer, chunks)
    print(f"{backend.hardware()}, {arguments.channels} channels. Probabilities agree within {worst:.4f}.")

    contenders = {f"Nervelane, {name}": pipeline.push for name, pipeline in pipelines.items()}
    if backend.name == "cuda":
        contenders["An empty graph"] = empty_graph()
    peers = {
        f"SciPy with Treelite, {threads} threads": partial(with_threads, peer, threads)
        for threads in (1, min(4, os.cpu_count()))
    }
    contenders |= peers
    found = {(name, paced): [] for name in contenders for paced in (False, True)}
    for _ in range(ROUNDS):
        for (name, paced), times in found.items():
            times += times_us(contenders[name], chunks[: arguments.hops + 5], paced)[5:]

    print(f"{'µs per hop':34}{'back to back: p50':>18}     p99     max    paced: p50     p99     max")
    for name in contenders:
        (a, b, c), (d, e, f) = (np.percentile(found[name, paced], [50, 99, 100]) for paced in (False, True))
        print(f"{name:34}{a:18.0f}{b:8.0f}{c:8.0f}{d:14.0f}{e:8.0f}{f:8.0f}")
    first = [times_us(Pipeline(model).push, chunks[:60], paced=True) for _ in range(ROUNDS)]
    first_hop, first_decision = np.median(first, axis=0)[[0, model.layout.window // model.layout.hop - 1]]
    print(
        f"A new pipeline's first hop takes {first_hop:.0f} µs, "
        f"and its first decision {first_decision:.0f} µs."
    )
    paced = {name: np.median(found[name, True]) for name in contenders}
    ours = paced[f"Nervelane, {backend.name}"]
    print(f"Paced, {min(paced[name] for name in peers) / ours:.1f} times faster than the peer at its best.")
    if backend.name == "cuda":
        print(f"Paced, {ours / paced['An empty graph']:.2f} times an empty graph.")


if __name__ == "__main__":
    main()
