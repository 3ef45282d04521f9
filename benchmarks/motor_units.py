"""Motor units: how right they are on real and simulated EMG, how they are tracked, and how fast all that is.

Run it with `python -m benchmarks.motor_units DATA_FOLDER`, and choose parts with --parts. The part `peer`
needs PyTorch and swarm-contrastive-decomposition.
"""

import functools
import time
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfilt

from benchmarks import decomposers, peers, timing
from nervelane import pipelines as nl
from nervelane.kernels.backends import get_backend
from nervelane.kernels.learners.separation import Grid
from nervelane.kernels.ops import pulses
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.simulation.grid import SimulatedGrid
from nervelane.pipelines.units.tracking import Tracks, track
from nervelane.service.cli.bench.hops import hop_times_us, warmed
from tests.support.grids import agreement, firings_of

RATE = 2048
_BAND = butter(2, (20, 500), "bandpass", fs=RATE, output="sos")
_POOL, _EFFORT, _RIGHT, _FALSE = 55, 0.3, 0.95, 0.5


@functools.cache
def real(data):
    """The recording's halves, each with the reference's firings."""
    file = np.load(data / "emg_motor_units/vastus_lateralis.npz")
    parts = (np.split(each, 2) for each in (file["x"] * file["scale_uv"], file["force"], file["firings"]))
    return [
        (nl.Recording.from_array(x, RATE, targets={"force": force}), [*map(np.flatnonzero, firings.T)])
        for x, force, firings in zip(*parts, strict=True)
    ]


def steady(grid, seconds):
    """The next signal, and the active units' firings in it."""
    before = [len(each) for each in grid.firings], grid.samples
    signal = grid.contract(np.full(seconds * RATE, _EFFORT))
    return signal, [
        np.array(each[old:]) - before[1] for each, old in zip(grid.firings, before[0], strict=True) if each
    ]


@functools.cache
def large(person, backend):
    signal, _ = steady(SimulatedGrid(0, 16, _POOL, person=person), 60)
    return nl.decompose(nl.Recording.from_array(signal, RATE), backend=backend)


def table(model, signal, truth, backend, tracks=None):
    """(our units, true units): a live pipeline's agreements. Firings while it warms up count as missed."""
    pipeline = nl.Pipeline(model, backend=backend)
    if tracks:
        pipeline.track(model.id, tracks.packed())
    firings = firings_of(pipeline.push(signal))
    return np.array(
        [[agreement(firings.get(unit.name, []), each) for each in truth] for unit in model.controls]
    )


def accuracy(data, backend, _):
    for name, ((learned, _), (played, truth)) in (("first", real(data)), ("second", real(data)[::-1])):
        for seed in range(3):
            model = nl.decompose(learned, backend=backend, seed=seed).model
            best = table(model, played.read(0, played.samples), truth, backend).max(axis=0)
            print(
                f"Learned on the {name} half, seed {seed}: {len(model.controls)} units, "
                f"{best.round(3)}, mean {best.mean():.3f}"
            )


def force(data, backend, _):
    rates = nl.load_recipe(
        dict(nl.load_recipe("motor-units"), regressors=[{"stage": "ridge", "penalty": 0.1}], hop_ms=50)
    )
    amplitude = nl.load_recipe(dict(rates, features=[{"stage": "emg_features", "use": ["RMS"]}]))
    (learned, _), (played, _) = real(data)
    for name, recipe in (
        ("Firing rates", rates),
        ("RMS, the same way", amplitude),
        ("emg-proportional", "emg-proportional"),
    ):
        score = nl.evaluate(
            nl.train(recipe, [learned], backend=backend), [played], settle_s=0.4, backend=backend
        )
        print(f"{name}: R² {score.r2:.3f}, RMS error {score.controls['force']['rmse']:.2f} % of the maximum")


def simulated(data, backend, _):
    for person in range(3):
        signal, truth = steady(SimulatedGrid(1, 16, _POOL, person=person), 30)
        found = table(large(person, backend).model, signal, truth, backend)
        print(
            f"Simulated muscle {person}: {len(truth)} active, {len(found)} found, "
            f"{np.sum(found.max(axis=0) >= _RIGHT)} at {_RIGHT}, {np.sum(found.max(axis=1) < _FALSE)} false"
        )


def tracking(data, backend, _):
    """The grid slides by 4 mm and the fibres slow down by 15 % in ten minutes, with a refit each minute."""
    for person in range(3):
        print(f"Simulated muscle {person}" + ", on which tracking was tuned" * (person == 1))
        _track(person, backend)


def _track(person, backend):
    model, route = large(person, backend).model, Route(np.arange(256), np.ones(256), 256)
    first = table(model, *steady(SimulatedGrid(1, 16, _POOL, person=person), 30), backend)
    rows = np.flatnonzero(first.max(axis=1) >= _RIGHT)
    grid, tracks, times = SimulatedGrid(2, 16, _POOL, person=person, change_per_min=0.1), Tracks.of(model), []
    for _ in range(10):
        signal, start = steady(grid, 60)[0], time.perf_counter()
        tracks = track(model, tracks, signal, route, get_backend(backend), 30)
        times.append(time.perf_counter() - start)
    last = steady(grid, 30)
    for name, own in (("With tracking", tracks), ("Without", None)):
        kept = table(model, *last, backend, own)[rows, first.argmax(axis=1)[rows]]
        print(
            f"{name}: {np.sum(kept >= _RIGHT)} of {len(rows)} at {_RIGHT} under their names, "
            f"median {np.median(kept):.3f}"
        )
    print(
        f"{tracks.states.count('lost')} of {len(tracks.states)} are said to be lost. "
        f"A refit takes {np.median(times):.2f} s."
    )


def speed(data, backend, _):
    thirty = np.vstack([half.read(0, half.samples) for half, _ in real(data)])[: 30 * RATE].astype(np.float32)
    sixty = large(0, backend).recording.read(0, 60 * RATE)
    for signal in (thirty, sixty):
        recording = nl.Recording.from_array(signal, RATE)
        whole = timing.seconds(functools.partial(nl.decompose, recording, backend=backend), 3)
        print(f"{signal.shape[1]} channels × {len(signal) // RATE} s: decompose takes {whole:.3f} s")
        filtered, delays = (
            sosfilt(_BAND, signal, axis=0).astype(np.float32, order="C"),
            2048 // signal.shape[1],
        )

        def separate(on, filtered=filtered, delays=delays):
            grid = Grid(on, filtered, RATE, delays)
            return len(grid.units(grid.search(128, range(4), 0.88, 0)).lags)

        for on in dict.fromkeys((get_backend(backend), get_backend("cpu"), decomposers.numpy_backend())):
            counts, is_gpu = [], on.name == "cuda"
            taken = timing.seconds(
                lambda on=on, counts=counts: counts.append(separate(on)), 3 if is_gpu else 1, is_gpu
            )
            print(f"  The separation alone, {on.name}: {taken:.3f} s, {counts[-1]} units", flush=True)
        _product_rate(get_backend(backend), filtered / filtered.std())


def _product_rate(backend, signal):
    prepared, filters = (
        pulses.prepared(backend, backend.upload(signal)),
        backend.upload(signal.reshape(-1, 2048)[:128]),
    )
    taken = (
        timing.seconds(
            lambda: backend.download([pulses.sources(backend, prepared, filters) for _ in range(5)][-1][0]), 3
        )
        / 5
    )
    print(f"  Its matrix product: {2e-12 * len(signal) * filters.size / taken:.1f} TFLOP/s")


def peer(data, backend, _):
    halves = real(data)
    signal = np.vstack([half.read(0, half.samples) for half, _ in halves])[: 30 * RATE]
    truth = [
        np.r_[one, other + halves[0][0].samples]
        for one, other in zip(halves[0][1], halves[1][1], strict=True)
    ]
    recording = nl.Recording.from_array(signal, RATE)
    nl.decompose(recording, backend=backend).firings  # noqa: B018
    for name, find in (
        ("Nervelane", lambda: nl.decompose(recording, backend=backend).firings.values()),
        ("swarm-contrastive-decomposition", lambda: decomposers.swarm(signal, RATE)),
    ):
        start, found = time.perf_counter(), find()
        taken = time.perf_counter() - start
        best = [max(agreement(own, each[each < len(signal)]) for own in found) for each in truth]
        print(f"{name}: {taken:.2f} s, {len(found)} units, mean agreement {np.mean(best):.3f}", flush=True)


def live(data, backend, seconds):
    options = {"starts": 256, "rounds": 12, "least_silhouette": 0.85}  # For 40 units or more.
    model = nl.decompose(large(0, backend).recording, backend=backend, **options).model
    chunks = steady(SimulatedGrid(1, 16, _POOL), 5)[0].reshape(-1, model.layout.hop, 256)
    pipeline = warmed(model, backend, chunks)
    pipeline.configure(nl.Policy(await_rest=False), "rest", True)
    decisions = [each for chunk in chunks for each in pipeline.push(chunk)]
    ages = [
        1000 * (each.sample - at) / RATE for each in decisions for own in each.firings.values() for at in own
    ]
    print(
        f"{len(model.controls)} units, {decisions[-1].state}. "
        f"A firing is {np.median(ages):.1f} ms old, and at most {max(ages):.1f}."
    )
    pushes = {f"Nervelane, {backend}": pipeline.push} | (
        {"An empty graph": peers.empty_graph()} if backend == "cuda" else {}
    )
    timing.print_hops(hop_times_us(pushes, chunks, seconds))


PARTS = {part.__name__: part for part in (accuracy, force, simulated, tracking, speed, live, peer)}


def main():
    parser = timing.options(__doc__, 2)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS)[:-1])
    arguments = parser.parse_args()
    (backend,) = timing.backends_of(arguments)
    for name in arguments.parts:
        PARTS[name](arguments.data, backend, arguments.seconds)


if __name__ == "__main__":
    main()
