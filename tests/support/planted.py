"""Simulated recordings in which the answer is known, because it was put there."""

import functools

import numpy as np

from nervelane.pipelines import Recording

RATE_HZ = 500.0
TRIAL = 750
HOSTILE = "=SUM(1)<b>"
CHANNELS = (*(f"E{number}" for number in range(11)), HOSTILE)
GROUPS = {"pinch": ("E1", "E4", "E7"), "point": ("E4", "E9"), "@grip": ("E1", "E9", HOSTILE)}
"""The channels that each gesture drives. Every pair within a group belongs to that group alone."""


@functools.cache
def planted(repetitions=4, seed=0, gain=8.0):
    """Noise on 12 channels, with rest before each gesture."""
    labels = np.repeat(
        [label for _ in range(repetitions) for name in GROUPS for label in ("rest", name)], TRIAL
    )
    signal = np.random.default_rng(seed).normal(0, 5, (len(labels), len(CHANNELS)))
    for name, group in GROUPS.items():
        signal[np.ix_(labels == name, np.isin(CHANNELS, group))] *= gain
    return Recording.from_array(signal, RATE_HZ, labels=labels, channels=CHANNELS)


@functools.cache
def coded(repetitions=4, channels=24):
    """Eight classes, which the columns 3, 10 and 17 spell in binary. The channels have no names."""
    numbers = np.repeat(np.tile(np.arange(8), repetitions), TRIAL)
    signal = np.random.default_rng(1).normal(0, 5, (len(numbers), channels))
    for bit, column in enumerate((3, 10, 17)):
        signal[numbers >> bit & 1 == 1, column] *= 4
    return Recording.from_array(signal, RATE_HZ, labels=np.char.add("class", numbers.astype(str)))
