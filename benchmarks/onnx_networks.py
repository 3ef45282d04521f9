"""PyTorch networks as live models: agreement, speed and recalibration. It needs torch and onnxscript.

Run it with `python -m benchmarks.onnx_networks DATA_FOLDER`. The networks are those of examples/network.
"""

import argparse
import gc
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import torch
from scipy import signal as scipy_signal

from benchmarks.timing import backends_of
from examples.network import train as example
from nervelane import pipelines as nl
from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import inference
from nervelane.kernels.ops.inference import runtime
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.journal.recorder import Recorder
from nervelane.pipelines.journal.replay import replay
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg

IMAGERY = {
    "window_ms": 2000,
    "hop_ms": 100,
    "signal": [{"stage": "filter", "highpass_hz": 8, "lowpass_hz": 30}],
    "features": [{"stage": "window"}],
    "classifiers": [{"stage": "lda"}],
}
PAUSE_S = 0.01


def imagery(data):
    runs = [nl.read_recording(data / f"eeg_mi/S007R{run}_16ch.edf") for run in ("04", "08", "12")]
    return nl.load_recipe(IMAGERY), runs[:2], runs[2], {"classes": ["T1", "T2"], "settle_s": 0.5}


def gestures(data):
    early, late = (
        nl.read_recording(data / "emg_3dc/participant03.npz", reps=reps) for reps in ("0-3", "4-7")
    )
    return "emg", [early], late, {}


def grip(data):
    whole = nl.read_recording(data / "emg_grip/r01.csv", rate_hz=200, targets="force")
    signals, forces = (np.array_split(read(0, whole.samples), 2) for read in (whole.read, whole.read_targets))
    early, late = (
        nl.Recording.from_array(signal, 200, unit="counts", targets={"force": own[:, 0]})
        for signal, own in zip(signals, forces, strict=True)
    )
    return "emg-proportional", [early], late, {}


CASES = {"eeg": imagery, "emg": gestures, "recurrent": grip}


def as_stream(model, recording):
    """The recording's first minute, as an array, and as a recording in which every window counts."""
    signal = np.ascontiguousarray(
        recording.read(0, min(recording.samples, round(60 * model.rate_hz))), np.float32
    )
    about = (
        {"labels": [model.classes[0]] * len(signal)}
        if model.classes
        else {"targets": {"force": signal[:, 0]}}
    )
    whole = nl.Recording.from_array(signal, model.rate_hz, channels=model.channels, unit=model.unit, **about)
    return signal, whole


@torch.no_grad()
def torch_answers(network, model, windows):
    """Probabilities, or shares of the control's range, from PyTorch on the CPU."""
    windows = torch.tensor(np.asarray(windows))
    if model.classes:
        return network(windows).softmax(dim=1).numpy()
    low, high = model.controls[0].range
    return (network.over(windows[None])[0][0].numpy() - low) / (high - low)


def replays_exactly(model, signal, backend, path):
    """The recording begins in mid-signal, so a state has to be in it."""
    pipeline, first, made = nl.Pipeline(model, backend=backend), len(signal) // 3, []
    pipeline.push(signal[:first])
    recorder = Recorder(path, backend, lambda stopped: None, print)
    summary = {"name": "played", "type": "ExG", "source_id": "1", "rate": model.rate_hz, "format": "float32"}
    recorder.add_stream(summary, [(name, "ExG", model.unit) for name in model.channels], first)
    recorder.follow(pipeline)
    decisions, times = pipeline.push(signal[first:]), np.arange(first, len(signal)) / model.rate_hz
    recorder.add_chunk(
        signal[first:], times, 0.0, [(each, each.sample / model.rate_hz) for each in decisions]
    )
    recorder.close().result()
    replay(path, backend, lambda decision, time_s: made.append(decision))
    return made == decisions


def agreement(network, model, test, options, backend, folder):
    signal, whole = as_stream(model, test)
    expected = torch_answers(network, model, nl.export_features(model, [whole], backend="cpu").windows)
    decoders = [Decoder(model, get_backend(backend), live=live) for live in (True, False)]
    live, offline = (each.decode([signal])[-len(expected) :] for each in decoders)
    score = nl.evaluate(model, [test], settle_s=options.get("settle_s", 0), backend=backend)
    print(
        f"  {backend}: {len(live)} hops within {np.abs(live - expected).max():.1e} of PyTorch; "
        f"live is offline: {np.array_equal(live, offline)}; "
        f"exact replay: {replays_exactly(model, signal, backend, folder / f'{model.id}-{backend}.xdf')}; "
        f"in the hop's graph: {decoders[0].networks.running[0].is_captured}; held out: "
        + (f"{score.balanced_accuracy:.1%}" if model.classes else f"R² {score.r2:.3f}")
    )


def whole_hop(model, chunks, backend):
    pipeline = nl.Pipeline(model, backend=backend)
    return lambda turn: pipeline.push(chunks[turn % len(chunks)])


def runtime_call(path, backend, *, in_graph):
    """The runtime on the user's own file, from a window in the host's memory to the scores there.

    `in_graph` is its fastest way: buffers that are bound once, and its own CUDA graph.
    """
    ort = runtime.load()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    cuda = ("CUDAExecutionProvider", {"use_tf32": "0", "enable_cuda_graph": str(int(bool(in_graph)))})
    session = ort.InferenceSession(path, options, [cuda if backend == "cuda" else "CPUExecutionProvider"])
    feed = {each.name: np.ones(each.shape, np.float32) for each in session.get_inputs()}
    if not in_graph:
        return lambda turn: session.run(None, feed)
    binding = session.io_binding()
    inputs = [ort.OrtValue.ortvalue_from_numpy(array, "cuda") for array in feed.values()]
    outputs = [
        ort.OrtValue.ortvalue_from_shape_and_type(each.shape, np.float32, "cuda")
        for each in session.get_outputs()
    ]
    for name, value in zip(feed, inputs, strict=True):
        binding.bind_ortvalue_input(name, value)
    for each, value in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(each.name, value)
    window = next(iter(feed.values()))

    def call(turn):
        if in_graph == "with copies":
            inputs[0].update_inplace(window)
        session.run_with_iobinding(binding)
        return outputs[0].numpy() if in_graph == "with copies" else None

    return call


def scipy_and_torch(network, model, chunks, backend):
    """What a user would write: a filter with its state, a rolling window, and the eager network."""
    sos, layout, network = model.learned["signal.0"]["sos"], model.layout, network.to(backend)
    carried = {
        "filter": np.zeros((len(sos), 2, len(model.channels))),
        "window": np.zeros((len(model.channels), layout.window), np.float32),
        "state": [torch.zeros(1, 1, 32, device=backend)] * (not model.classes),
    }

    @torch.inference_mode()
    def hop(turn):
        passed, carried["filter"] = scipy_signal.sosfilt(
            sos, chunks[turn % len(chunks)], axis=0, zi=carried["filter"]
        )
        carried["window"] = np.hstack([carried["window"][:, layout.hop :], passed.T], dtype=np.float32)
        scores = network(torch.from_numpy(carried["window"][None]).to(backend), *carried["state"])
        if model.classes:
            return scores.softmax(dim=1).cpu().numpy()
        scores, *carried["state"] = scores
        return scores.cpu().numpy()

    return hop


def medians_us(calls, rounds, pause_s):
    """The calls take turns in blocks, so that a change in the machine's load falls on all."""
    times = {name: [] for name in calls}
    for _ in range(4):
        for name, call in calls.items():
            for turn in range(rounds // 4):
                if pause_s:
                    time.sleep(pause_s)
                start = time.perf_counter()
                call(turn)
                times[name].append(time.perf_counter() - start)
    return {name: 1e6 * statistics.median(own) for name, own in times.items()}


def speed(network, model, test, path, backend):
    signal, hop = as_stream(model, test)[0], model.layout.hop
    chunks = np.split(signal[: len(signal) // hop * hop], len(signal) // hop)
    calls = {
        "whole hop": whole_hop(model, chunks, backend),
        "runtime's run()": runtime_call(path, backend, in_graph=False),
    }
    if backend == "cuda":
        for name, way in (("runtime's graph, with copies", "with copies"), ("runtime's graph alone", True)):
            try:
                (call := runtime_call(path, backend, in_graph=way))(0)
                calls[name] = call
            except Exception as error:
                print(f"  {name}: {runtime.reason_of(error)}")
    calls["SciPy and PyTorch"] = scipy_and_torch(network, model, chunks, backend)
    medians_us(calls, 200, 0)
    fast, paced = medians_us(calls, 2000, 0), medians_us(calls, 80, PAUSE_S)
    for name in calls:
        ratios = " and ".join(f"{each['whole hop'] / each[name]:.2f}" for each in (fast, paced))
        print(
            f"  {backend}: {name:30}{fast[name]:7.0f} µs back to back,",
            f"{paced[name]:7.0f} paced; the hop over it: {ratios}",
        )
    network.cpu()


def beside_a_load(model, backend):
    """The longest pause of another pipeline's thread, while a network is loaded and while it is dropped."""
    recording = record(SimulatedEmg(), 2)
    other = nl.Pipeline(nl.train("emg-classic", [recording], backend=backend), backend=backend)
    chunk, gaps, done = np.float32(recording.read(0, other.decoder.hop)), [], threading.Event()

    def hops():
        while not done.is_set():
            start = time.perf_counter()
            time.sleep(0.001)
            other.push(chunk)
            gaps.append(time.perf_counter() - start)

    def longest_ms():
        time.sleep(0.05)
        longest, gaps[:] = 1000 * max(gaps), []
        return longest

    gc.freeze()  # As the engine does, which also lets threads take turns sooner.
    sys.setswitchinterval(0.0005)
    (thread := threading.Thread(target=hops)).start()
    quiet, start = longest_ms(), time.perf_counter()
    decoder = Decoder(model, get_backend(backend), live=True)
    taken_s, loading = time.perf_counter() - start, longest_ms()
    del decoder
    gc.collect()
    dropping = longest_ms()
    done.set()
    thread.join()
    print(
        f"  {backend}: loading takes {taken_s:.2f} s. "
        f"Another pipeline pauses for up to {loading:.1f} ms then, "
        f"{dropping:.1f} ms at the drop, and {quiet:.1f} ms before"
    )


def recalibration(data, people, steps, backend, folder):
    """From a Myo recording to the next, with its first repetition."""
    rows = []
    for first in sorted(
        file for person in people or ["*"] for file in data.glob(f"emg_myo/{person}_session1.npz")
    ):
        second, early = first.with_name(first.name.replace("n1", "n2")), [nl.read_recording(first)]
        ours = nl.train("emg", early, settle_s=1, backend=backend)
        table = nl.export_features(ours, early, settle_s=1, windows=True, backend=backend)
        example.export(example.train("emg", table, steps), table, path := folder / "myo.onnx")
        models = [nl.import_model(path, table, beside=other, backend=backend) for other in (None, ours)]
        new, test = ([nl.read_recording(second, reps=reps)] for reps in ("0", "1-"))
        row = []
        for model in (*models, ours):
            try:
                adapted = nl.adapt(model, new, settle_s=1, backend=backend).model
            except nl.TrainingError:
                adapted = model
            row += [
                nl.evaluate(each, test, settle_s=1, backend=backend).balanced_accuracy
                for each in (model, adapted)
            ]
        rows.append(row)
        print(f"  {first.name.partition('_')[0]}:", *(f"{100 * value:5.1f}" for value in row), flush=True)
    print("  mean:", *(f"{100 * value:5.1f}" for value in np.mean(rows, axis=0)))
    print("Before and after, for the network, for it beside the preset emg, and for that alone")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backend", nargs="+", choices=["auto", "cuda", "cpu"], default=["auto", "cpu"])
    parser.add_argument("--networks", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--steps", type=int, default=1000, help="of each training")
    parser.add_argument(
        "--recalibration", nargs="*", metavar="PERSON", help="also for these Myo wearers, or for all"
    )
    arguments = parser.parse_args()
    backends = backends_of(arguments)
    torch.backends.cudnn.allow_tf32 = False
    torch.set_num_threads(1)
    for backend in backends:
        inference.prepare(get_backend(backend))
    print(f"ONNX Runtime {runtime.load().__version__}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind in arguments.networks:
            recipe, training, test, options = CASES[kind](arguments.data)
            table = nl.export_features(recipe, training, windows=True, backend=backends[0], **options)
            example.export(
                network := example.train(kind, table, arguments.steps), table, path := folder / f"{kind}.onnx"
            )
            model = nl.import_model(path, table, backend="cpu")
            print(
                f"{kind}: windows of {table.windows.shape[1:]}, {path.stat().st_size >> 10} KiB", flush=True
            )
            for backend in backends:
                beside_a_load(model, backend)
                agreement(network, model, test, options, backend, folder)
                speed(network, model, test, path, backend)
        if arguments.recalibration is not None:
            recalibration(arguments.data, arguments.recalibration, arguments.steps, backends[0], folder)


if __name__ == "__main__":
    main()
