"""What the simulated amplifiers share."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt

from nervelane.pipelines.recordings.recording import Recording

NAME = "The simulated recording"


class Amplifier(Protocol):
    """A simulated person with electrodes on. The signal continues from one call to the next."""

    channels: tuple[str, ...]
    rate_hz: float
    classes: tuple[str, ...]
    """The first is rest."""
    trial_s: float

    def render(self, label: str, samples: int) -> NDArray[np.float32]:
        """The next (samples, channels), in microvolts, while the person does `label`."""


class Shaper:
    """A Butterworth filter that keeps its state between calls."""

    def __init__(
        self, order: int, edges_hz: float | tuple[float, float], rate_hz: float, channels: int
    ) -> None:
        kind = "bandpass" if isinstance(edges_hz, tuple) else "lowpass"
        self._sos = butter(order, edges_hz, kind, fs=rate_hz, output="sos")
        self._state = np.zeros((len(self._sos), 2, channels))
        impulse = sosfilt(self._sos, np.eye(1, round(10 * rate_hz))[0])
        self._noise_gain = float(np.linalg.norm(impulse))

    def __call__(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        filtered, self._state = sosfilt(self._sos, values, axis=0, zi=self._state)
        return np.asarray(filtered)

    def noise(self, random: np.random.Generator, samples: int) -> NDArray[np.float64]:
        """Noise of unit variance in the filter's band."""
        return self(random.standard_normal((samples, self._state.shape[2]))) / self._noise_gain


def record(amplifier: Amplifier, repetitions: int) -> Recording:
    """Each gesture `repetitions` times, with rest before each."""
    rest, *gestures = amplifier.classes
    samples = round(amplifier.trial_s * amplifier.rate_hz)
    labels = [label for _ in range(repetitions) for gesture in gestures for label in (rest, gesture)]
    return Recording.from_array(
        np.concatenate([amplifier.render(label, samples) for label in labels]),
        amplifier.rate_hz,
        labels=np.repeat(labels, samples),
        channels=amplifier.channels,
        name=NAME,
    )
