"""Plays a recording as an amplifier would send it."""

import bisect
import math
import secrets
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nervelane.kernels.ops.intake.feeder import as_floats
from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.confinement import confine
from nervelane.pipelines.lsl.inlet import SPEED_FIELD
from nervelane.pipelines.recordings.recording import Recording

CUES_SUFFIX, CUES_TYPE = "-cues", "Cues"
"""The service's cues are named after the signal's stream. Their type tells them from a lab's markers."""
STIMULI_SUFFIX, STIMULI_TYPE = "-stimuli", "Stimuli"
"""Likewise for the markers that come to the service by REST."""

CHUNK_S = 0.01
_POLL_S = 0.1
_LINGER_S = 1.0
_BUFFER_VALUES = 1 << 24


def open_outlet(
    name: str,
    kind: str,
    channels: int,
    rate_hz: float,
    value_format: str,
    speed: float = 1.0,
    **metadata: Any,
) -> Any:
    """An outlet. `metadata` maps `label`, `type` and `unit` to a value for each channel."""
    lsl = library.pylsl()
    try:
        info = lsl.StreamInfo(
            name, kind, channels, rate_hz, value_format, f"nervelane-{secrets.token_hex(4)}"
        )
        if speed != 1:
            info.desc().append_child_value(SPEED_FIELD, f"{speed:.6f}")
        listing = info.desc().append_child("channels")
        for values in zip(*metadata.values(), strict=True):
            channel = listing.append_child("channel")
            for field, value in zip(metadata, values, strict=True):
                channel.append_child_value(field, value)
        # For a stream without a rate, the buffer counts hundreds of samples.
        buffer = min(max(int(_BUFFER_VALUES / channels / rate_hz), 2), 60) if rate_hz else 1
        outlet = lsl.StreamOutlet(info, max_buffered=buffer)
    except RuntimeError as error:
        raise StreamError(
            f'Can\'t open the LSL outlet "{name}": {error} All ports may be taken: wait a minute.'
        ) from None
    if library.is_confined():
        confine(outlet)
    return outlet


def unit_word(unit: str) -> str:
    """uV or counts, as LSL's conventions spell it."""
    return "microvolts" if unit == "uV" else "counts"


def open_signal_outlet(
    name: str,
    kind: str,
    channels: Sequence[str],
    rate_hz: float,
    value_format: str,
    unit: str,
    speed: float = 1.0,
) -> Any:
    """An outlet that describes its channels. `unit` is uV or counts."""
    count, word = len(channels), unit_word(unit)
    return open_outlet(
        name,
        kind,
        count,
        rate_hz,
        value_format,
        speed,
        label=channels,
        type=[kind] * count,
        unit=[word] * count,
    )


class Player:
    """An outlet for the signal, and one named `<name>-markers` that gives each trial's label at its start."""

    def __init__(self, recording: Recording, name: str, *, speed: float = 1.0) -> None:
        if not 0.01 <= speed <= 1000:
            raise StreamError(f"The speed must be from 0.01 to 1000, but is {speed:g}.")
        self._recording = recording
        self._samples_per_s = recording.rate_hz * speed
        self.stop = threading.Event()
        self.position = 0
        """Samples sent."""
        kind = "EEG" if looks_like_eeg(recording.channels) else "EMG"
        # First, so that whoever finds the signal finds its markers too.
        self._markers = (
            open_outlet(f"{name}-markers", "Markers", 1, 0, "string") if recording.trials else None
        )
        value_format = "float32" if as_floats(recording.read(0, 1)).dtype == np.float32 else "double64"
        self._signal = open_signal_outlet(
            name, kind, recording.channels, recording.rate_hz, value_format, recording.unit, speed
        )
        self._start = 0.0

    def doing(self, time: float) -> tuple[float, str]:
        """Since when the recording had had which label, at a `time` on the LSL clock."""
        sample, trials = self.sample_at(time), self._recording.trials
        index = bisect.bisect_right(trials, sample, key=lambda trial: trial.start) - 1
        if index < 0 or sample >= trials[index].stop:
            return time, ""
        return time - (sample - trials[index].start) / self._samples_per_s, trials[index].label

    def sample_at(self, time: float) -> int:
        """The recording's sample that was sent with this stamp."""
        return (round((time - self._start) * self._samples_per_s) - 1) % self._recording.samples

    def wait_for_consumer(self) -> None:
        """Return when someone has subscribed to the signal, or `stop` is set."""
        while not self._signal.wait_for_consumers(_POLL_S) and not self.stop.is_set():
            pass
        if self._markers is not None:
            self._markers.wait_for_consumers(3 * _POLL_S)

    def play(self, *, loop: bool = False, progress: Callable[[float], None] | None = None) -> None:
        """Send the recording on schedule, until it ends or `stop` is set."""
        chunk = math.ceil(CHUNK_S * self._samples_per_s)
        start = self._start = library.now()
        while True:
            offset = 0
            for block in map(as_floats, self._recording.blocks()):
                for first in range(0, len(block), chunk):
                    piece = block[first : first + chunk]
                    stamps = start + (self.position + np.arange(1, len(piece) + 1)) / self._samples_per_s
                    if self.stop.wait(stamps[-1] - library.now()):
                        return
                    for trial in self._recording.trials_between(offset, offset + len(piece)):
                        assert self._markers is not None
                        self._markers.push_sample([trial.label], stamps[trial.start - offset])
                    self._signal.push_chunk(piece, stamps.tolist())
                    offset += len(piece)
                    self.position += len(piece)
                    if progress:
                        progress(offset / self._recording.samples)
            if not loop:
                break
        # Samples that a consumer hasn't pulled are lost when the outlet closes.
        self.stop.wait(_LINGER_S)
