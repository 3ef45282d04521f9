"""Time and peak memory of reading, `predict`, `play` and `train`, on simulated recordings of two lengths.

    python benchmarks/long_recordings.py [--minutes 60] [--formats edf,bdf,xdf] [--backend cpu]
    python benchmarks/long_recordings.py --parts train [--presets emg-classic,emg-hd,emg]

An hour of 256 channels at 2048 Hz takes up to 7.7 GB in a temporary folder, one file at a time.
Training is measured on 5 and 50 minutes of 64 channels at 1000 Hz, through the command `nervelane train`.
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import re
import resource
import struct
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nervelane.pipelines import Recording, load_model, predict, read_recording, save_model, train
from nervelane.pipelines.lsl.discovery import Selector, find_streams, pick
from nervelane.pipelines.lsl.inlet import SignalInlet
from nervelane.pipelines.lsl.player import Player
from nervelane.pipelines.recordings.export import export
from nervelane.pipelines.recordings.formats import xdf_chunks
from nervelane.pipelines.recordings.recording import number_repetitions

RATE_HZ = 2048
CHANNELS = 256
TRIAL_S = 2
CHUNK_SAMPLES = 32
"""As a live recorder writes them: small, and with a stamp on every sample."""

Result = TypeVar("Result")


def simulated(seconds: int) -> Recording:
    """Noise that is louder in every other trial. One pair of trials is repeated."""
    loud = np.repeat([False, True], TRIAL_S * RATE_HZ)
    pair = np.random.default_rng(0).standard_normal((len(loud), CHANNELS), np.float32)
    pair *= np.where(loud, 60, 20)[:, None]
    labels = np.where(loud, "fist", "rest")
    short = Recording.from_array(pair, RATE_HZ, labels=labels)
    trials = [
        trial._replace(start=trial.start + first, stop=trial.stop + first, repetition=number)
        for number, first in enumerate(range(0, seconds * RATE_HZ - len(pair) + 1, len(pair)))
        for trial in short.trials
    ]
    return Recording(
        name="The simulated recording",
        channels=short.channels,
        rate_hz=RATE_HZ,
        unit="uV",
        samples=seconds * RATE_HZ,
        read=lambda start, stop: pair[np.arange(start, stop) % len(pair)],
        trials=tuple(trials),
    )


def simulated_gestures(minutes: int) -> Recording:
    """64 channels of noise at 1000 Hz, in trials of 5 s: rest, and then each of five gestures in turn."""
    size, names = 5000, ["rest", "fist", "open", "pinch", "flexion", "extension"]
    gains = np.random.default_rng(0).uniform(8, 60, (len(names), 64))
    gains[0] = 8
    labels = [trial % 2 * (1 + trial // 2 % 5) for trial in range(minutes * 12)]

    def read(start: int, stop: int) -> Any:
        trials = range(start // size, (stop - 1) // size + 1)
        noise = [np.random.default_rng(n).standard_normal((size, 64)) * gains[labels[n]] for n in trials]
        return np.concatenate(noise)[start % size :][: stop - start]

    return Recording(
        name="The simulated recording",
        channels=tuple(f"EMG{number + 1}" for number in range(64)),
        rate_hz=1000,
        unit="uV",
        samples=len(labels) * size,
        read=read,
        trials=number_repetitions([(n * size, (n + 1) * size, names[own]) for n, own in enumerate(labels)]),
    )


def write_xdf(recording: Recording, path: Path) -> None:
    def chunk(tag: int, body: bytes) -> bytes:
        return struct.pack("<BIH", 4, len(body) + 2, tag) + body

    def header(number: int, kind: str, count: int, rate_hz: int, value_format: str) -> bytes:
        fields = {"name": kind, "type": kind, "channel_count": count, "nominal_srate": rate_hz}
        fields |= {"channel_format": value_format}
        fields |= {"desc": f"<channels>{'<channel><unit>uV</unit></channel>' * count}</channels>"}
        xml = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
        return chunk(xdf_chunks.STREAM_HEADER, struct.pack("<I", number) + f"<info>{xml}</info>".encode())

    rows = np.zeros(CHUNK_SAMPLES, [("flag", "u1"), ("stamp", "<f8"), ("values", "<f4", CHANNELS)])
    rows["flag"] = 8
    with path.open("wb") as file:
        file.write(xdf_chunks.MAGIC + chunk(xdf_chunks.FILE_HEADER, b"<info><version>1.0</version></info>"))
        file.write(header(1, "EMG", CHANNELS, RATE_HZ, "float32") + header(2, "Markers", 1, 0, "string"))
        for start in range(0, recording.samples, CHUNK_SAMPLES):
            rows["stamp"] = np.arange(start, start + CHUNK_SAMPLES) / RATE_HZ
            rows["values"] = recording.read(start, start + CHUNK_SAMPLES)
            file.write(chunk(xdf_chunks.SAMPLES, struct.pack("<IBB", 1, 1, CHUNK_SAMPLES) + rows.tobytes()))
            for trial in recording.trials_between(start, start + CHUNK_SAMPLES):
                head = struct.pack("<IBBBdBB", 2, 1, 1, 8, trial.start / RATE_HZ, 1, len(trial.label))
                file.write(chunk(xdf_chunks.SAMPLES, head + trial.label.encode()))


def peak_mb() -> float:
    """The most memory that this process has held."""
    if sys.platform == "linux":  # There, getrusage counts the parent's peak too.
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def cost_since(began: os.times_result) -> str:
    """Cells of the table. User CPU time is given apart, since the rest depends on the disk and its cache."""
    now = os.times()
    return f"{now.elapsed - began.elapsed:.1f} | {now.user - began.user:.1f} | {peak_mb():.0f}"


def measure_reading(path: Path) -> str:
    began = os.times()
    recording = read_recording(path)
    if sum(map(len, recording.blocks())) != recording.samples:
        raise SystemExit(f"{path.name} was not read to its end.")
    return cost_since(began)


def measure_predicting(path: Path, model_path: Path, backend: str) -> str:
    model = load_model(model_path)
    list(predict(model, simulated(1), backend=backend))  # Compiles the kernels.
    began = os.times()
    recording = read_recording(path)
    decisions = sum(1 for _ in predict(model, recording, backend=backend))
    if decisions < (recording.samples - model.layout.window) // model.layout.hop:
        raise SystemExit(f"{path.name} gave only {decisions} decisions.")
    return cost_since(began)


def measure_playing(path: Path) -> str:
    """As fast as it goes, to a consumer that subscribes and never pulls, so that its buffer fills."""
    os.environ["LSLAPICFG"] = str(Path(__file__).parent.parent / "tests/support/lsl_api.cfg")
    began, name = os.times(), f"long-{os.getpid()}"
    recording = read_recording(path)
    player = Player(recording, name, speed=1000)
    consumer = SignalInlet(pick(find_streams(), Selector(name=name), signal=True))
    consumer.open()
    player.play()
    if player.position != recording.samples:
        raise SystemExit(f"{path.name} was not played to its end.")
    return cost_since(began)


def measure_training(path: Path, preset: str, backend: str) -> str:
    from nervelane.service.cli.app import main as command

    began, model_path = os.times(), path.with_name(f"{path.stem}-{preset}.safetensors")
    sys.argv = ["nervelane", "train", preset, str(path), "-o", str(model_path), "--backend", backend]
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        command()
    if not model_path.exists():
        raise SystemExit(f"{preset} was not trained on {path.name}.")
    return cost_since(began)


def in_own_process(measure: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def print_training(arguments: argparse.Namespace) -> None:
    print("| Preset | Minutes | File, GB | `train`: s | user CPU s | MB |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (5, 50):
            export(simulated_gestures(minutes), path := Path(folder) / f"simulated{minutes}.edf")
            for preset in arguments.presets.split(","):
                cost = in_own_process(measure_training, path, preset, arguments.backend)
                print(f"| `{preset}` | {minutes} | {path.stat().st_size / 1e9:.2f} | {cost} |", flush=True)


def print_reading(arguments: argparse.Namespace) -> None:
    costs = " | ".join(f"{work}: s | user CPU s | MB" for work in ("Read", "`predict`", "`play`"))
    print(f"| Format | Minutes | File, GB | {costs} |")
    print("|---" * 12 + "|")
    with tempfile.TemporaryDirectory() as folder:
        model_path = Path(folder) / "model.safetensors"
        save_model(train("emg-classic", [simulated(40)], backend=arguments.backend), model_path)
        for ending in arguments.formats.split(","):
            for seconds in (arguments.minutes * 6, arguments.minutes * 60):
                path = Path(folder) / f"simulated.{ending}"
                (write_xdf if ending == "xdf" else export)(simulated(seconds), path)
                reading = in_own_process(measure_reading, path)
                predicting = in_own_process(measure_predicting, path, model_path, arguments.backend)
                print(
                    f"| {ending.upper()} | {seconds / 60:g} | {path.stat().st_size / 1e9:.2f} "
                    f"| {reading} | {predicting} | {in_own_process(measure_playing, path)} |",
                    flush=True,
                )
                path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = {"read": print_reading, "train": print_training}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--minutes", type=int, default=60, help="the longer length that is read")
    parser.add_argument("--formats", default="edf,bdf,xdf")
    parser.add_argument("--presets", default="emg-classic,emg-hd,emg")
    parser.add_argument("--backend", default="cpu")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
        print()


if __name__ == "__main__":
    main()
