"""The Bayesian envelope beside an RMS window that is as steady, on simulated steps in effort.

Run it with `python -m benchmarks.envelope`.
"""

import numpy as np
from scipy.signal import butter, sosfilt

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.stages.envelope import BayesianEnvelope
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

RATE_HZ = 1000
_HELD = 2000


def bayesian(stage, signal, backend):
    """The envelope of (samples, channels) at every sample, with the stage fitted to the same signal."""
    layout = Layout(tuple(map(str, range(signal.shape[1]))), RATE_HZ, window=200, hop=1)
    whole = TrainingSignal(backend, layout, 0, [signal], [np.arange(len(signal))])
    learned = stage.fit(whole.with_every_window())
    return whole.per_window(
        lambda space, source, rows: stage.bind(space, layout, learned, source, rows, 0), signal.shape[1:]
    )


def rms(signal, window):
    sums = np.cumsum(np.pad(signal.astype(float) ** 2, ((window, 0), (0, 0))), axis=0)
    return np.sqrt((sums[window:] - sums[:-window]) / window)


def held(envelope):
    """The second half of each level."""
    return envelope.reshape(3, 2, _HELD // 2, -1)[:, 1]


def ripple(envelope):
    """The standard deviation at the high level, as a share of its mean."""
    return held(envelope)[1].std() / held(envelope)[1].mean()


def delays_ms(envelope):
    """The times in which the mean of the trials covers 80 % of the rise, and of the fall."""
    low, high, _ = held(envelope).mean(axis=(1, 2))
    _, rise, fall = ((envelope.mean(axis=1) - low) / (high - low)).reshape(3, _HELD)
    return [np.argmax(done) * 1000 / RATE_HZ for done in (rise >= 0.8, fall <= 0.2)]


def step_response(stage, factor, backend, trials=100):
    """Ripple, the RMS window that has no more, and both envelopes' delays. Effort rises `factor` times."""
    noise = np.random.default_rng(0).standard_normal((3 * _HELD, trials))
    carrier = sosfilt(butter(2, (30, 200), "bandpass", fs=RATE_HZ, output="sos"), noise, axis=0)
    signal = (100 * carrier * np.repeat([1, factor, 1], _HELD)[:, None]).astype(np.float32)
    envelope = bayesian(stage, signal, backend)
    window = next(size for size in range(10, _HELD // 2, 10) if ripple(rms(signal, size)) <= ripple(envelope))
    return ripple(envelope), window, delays_ms(envelope), delays_ms(rms(signal, window))


def main():
    backend = get_backend("auto")
    print(backend.hardware())
    for factor in (10, 4, 2):
        share, window, ours, theirs = step_response(BayesianEnvelope(), factor, backend)
        print(
            f"a step of {factor} times: ripple {share:.1%}, as an RMS of {window} samples. "
            f"Rise and fall: Bayesian {ours[0]:.0f} and {ours[1]:.0f} ms, "
            f"RMS {theirs[0]:.0f} and {theirs[1]:.0f} ms"
        )


if __name__ == "__main__":
    main()
