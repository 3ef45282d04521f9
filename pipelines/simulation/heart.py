"""A simulated ECG lead, with early beats of the atria and of the ventricles among the normal ones."""

import dataclasses

import numpy as np

from nervelane.pipelines.recordings.recording import Recording, number_repetitions
from nervelane.pipelines.simulation.amplifier import NAME

_RATE_HZ = 360.0
# Each wave's time from the beat and its width, in seconds, and its height in microvolts.
_COMPLEX = ((-0.025, 0.008, -120), (0, 0.011, 1100), (0.028, 0.009, -260), (0.25, 0.05, 280))
_WAVES = {
    "N": ((-0.17, 0.025, 130), *_COMPLEX),
    "A": ((-0.13, 0.02, -70), *_COMPLEX),
    "V": ((0, 0.032, -1400), (0.06, 0.03, 300), (0.28, 0.07, 480)),
}
_EARLY_SHARE = 0.07


def record_beats(seed: int, seconds: float) -> Recording:
    """Each seed is another person, with another pace and other waves. The labels are WFDB's N, A and V."""
    random, times = np.random.default_rng(seed), np.arange(round(seconds * _RATE_HZ)) / _RATE_HZ
    interval_s, sizes = random.uniform(0.65, 1.0), random.uniform(0.75, 1.25, 5)
    signal = 80 * np.sin(2 * np.pi * 0.25 * times) + random.normal(0, 12, len(times))
    spans: list[tuple[int, int, str]] = []
    due, label = 0.6, "N"
    while due < seconds - 0.5:
        may_be_early = label == "N" and len(spans) > 8
        label = (
            str(random.choice(list(_WAVES), p=(1 - 2 * _EARLY_SHARE, *[_EARLY_SHARE] * 2)))
            if may_be_early
            else "N"
        )
        at = due - (label != "N") * random.uniform(0.27, 0.38) * interval_s
        near = slice(*np.searchsorted(times, (at - 0.3, at + 0.6)))
        for (after_s, width_s, height), size in zip(_WAVES[label], sizes, strict=False):
            signal[near] += size * height * np.exp(-0.5 * ((times[near] - at - after_s) / width_s) ** 2)
        spans.append((round(at * _RATE_HZ), round(at * _RATE_HZ), label))
        # An early beat of the atria sets the pace anew. After one of the ventricles, the old pace goes on.
        due = (due if label == "V" else at) + interval_s * random.normal(1 + 0.03 * np.sin(1.5 * due), 0.015)
    plain = Recording.from_array(signal[:, None].astype(np.float32), _RATE_HZ, channels=["ECG"], name=NAME)
    return dataclasses.replace(plain, trials=number_repetitions(spans))
