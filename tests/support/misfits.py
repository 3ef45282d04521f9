"""What can be wrong with how the simulated armband sits. Each takes (samples, 8), and gives the same."""

import numpy as np

from tests.support.models import held


def replaced(*columns, noise_uv):
    def change(signal):
        signal = signal.copy()
        noise = np.random.default_rng(abs(int(1000 * signal[0, 0]))).normal(0, noise_uv, signal.shape)
        signal[:, columns] = (held("rest").mean(axis=0) + noise)[:, columns]
        return signal

    return change


MISFITS = {
    "turned": ("turned", "turned by 2 places", lambda signal: np.roll(signal, 2, axis=1)),
    "reversed": ("reversed", "the other way round", lambda signal: signal[:, ::-1].copy()),
    "swapped": ("swapped", "EMG1 and EMG5 seem swapped", lambda signal: signal[:, [4, 1, 2, 3, 0, 5, 6, 7]]),
    "gain": ("gain", "times as large", lambda signal: 3 * signal),
    "deaf": ("lifted", "EMG3 stays quiet", replaced(2, noise_uv=4)),
    "noisy": ("lifted", "EMG3 is noisy", replaced(2, noise_uv=40)),
    "loose": ("loose", "Each of EMG3, EMG4, EMG5 is noisy", replaced(2, 3, 4, noise_uv=40)),
}
"""The reason that each should give, words of its explanation, and the change."""
