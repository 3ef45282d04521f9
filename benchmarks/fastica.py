"""FastICA beside scikit-learn's, from host to host. Run it with `python -m benchmarks.fastica`."""

import argparse
import itertools
import os
import warnings
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfiltfilt
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from benchmarks.timing import seconds
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import estimators, read_recording

SAMPLES, ITERATIONS = 40_960, 100


def amari_index(unmixing, mixing):
    """The classical index, on absolute values, from 0 (perfect) to 1."""
    size = np.abs(unmixing @ mixing)
    excess = sum((size.sum(axis) / size.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * len(size) * (len(size) - 1))


def best_peer(signal, thread_counts, **settings):
    """scikit-learn's least time, that number of threads, and its fit. It gets its faster whitening."""
    peer = decomposition.FastICA(whiten_solver="eigh", random_state=0, **settings)
    times = {}
    for threads in thread_counts:
        with threadpool_limits(threads):
            times[threads] = seconds(lambda: peer.fit(signal), repeats=1, warm=False)
    return min(times.values()), min(times, key=times.get), peer


def fixed_work(channels, dtype, thread_counts):
    random = np.random.default_rng(0)
    mixing = np.linalg.qr(random.standard_normal((channels, channels)))[0] * random.uniform(0.2, 2, channels)
    signal = (random.laplace(size=(SAMPLES, channels)) @ mixing.T).astype(dtype)
    ours = estimators.FastICA(max_iter=ITERATIONS, tol=0, random_state=0)
    own = seconds(lambda: ours.fit(signal), repeats=9)
    theirs, threads, peer = best_peer(signal, thread_counts, max_iter=ITERATIONS, tol=0)
    assert ours.n_iter_ == peer.n_iter_ == ITERATIONS
    indices = " against ".join(f"{amari_index(fit.components_, mixing):.6f}" for fit in (ours, peer))
    print(
        f"{channels:3} x {SAMPLES} {np.dtype(dtype).name}: {1e3 * own:6.1f} ms against {1e3 * theirs:6.0f} "
        f"({threads} threads), {theirs / own:4.0f} times. Amari {indices}"
    )


def to_convergence(file, thread_counts):
    recording = read_recording(file)
    signal = sosfiltfilt(
        butter(2, 1, "highpass", fs=recording.rate_hz, output="sos"),
        np.concatenate(list(recording.blocks())),
        axis=0,
    )
    for algorithm in ("parallel", "deflation"):
        settings = {"algorithm": algorithm, "max_iter": 1000}
        ours = estimators.FastICA(random_state=0, **settings)
        own = seconds(lambda ours=ours: ours.fit(signal), repeats=3)
        theirs, threads, peer = best_peer(signal, thread_counts, **settings)
        print(
            f"{file.name} {signal.shape[1]} x {len(signal)}, {algorithm}: {1e3 * own:.1f} ms, {ours.n_iter_} "
            f"iterations, against {1e3 * theirs:.0f} ms ({threads} threads), {peer.n_iter_} iterations"
        )
    ours = estimators.FastICA(random_state=0, max_iter=1000, warm_start=True).fit(
        signal[: -len(signal) // 10]
    )
    later = seconds(lambda: ours.fit(signal[len(signal) // 10 :]), repeats=1, warm=False)
    print(f"  warm, a tenth later: {1e3 * later:.1f} ms, {ours.n_iter_} iterations")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="*", help="real EEG, to time until it converges")
    parser.add_argument("--channels", type=int, nargs="*", default=[128, 32, 256])
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 4, 8, 16], help="the peer's, to try")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    backend = get_backend("auto")
    thread_counts = [count for count in options.threads if count <= os.cpu_count()] or [1]
    print(f"Back end {backend.name}, {backend.hardware()}. {ITERATIONS} iterations on simulated sources:")
    for channels, dtype in itertools.product(options.channels, (np.float64, np.float32)):
        fixed_work(channels, dtype, thread_counts)
    for file in options.recordings:
        to_convergence(file, thread_counts)


if __name__ == "__main__":
    main()
