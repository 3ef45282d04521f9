"""The signal for people to look at: thinned traces, spectra, and quality where there is no model."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.intake.feeder import Feeder
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.quality import Fault, QualityCheck
from nervelane.pipelines.engine.history import History
from nervelane.pipelines.models.quality import SILENT_RATIO, default_limits
from nervelane.pipelines.stages.layout import Layout

_POINTS_PER_S = 100
_MOST_VALUES_PER_S = 12_800
_FRAME_S = 0.05
_WATCHED_S = 0.25
_WATCHED_WINDOWS = 80
_SPECTRUM_EVERY_S = 0.125
_MOST_SEGMENT = 4096
_MOST_BINS = 513
_MOST_SPECTRA = 8


class Thinner:
    """Reduces a signal to each channel's lowest and highest value in short bins, so that no spike is lost."""

    def __init__(self, route: Route, rate_hz: float) -> None:
        self._route = route
        points_per_s = max(min(_POINTS_PER_S, _MOST_VALUES_PER_S / len(route.columns)), 1 / _FRAME_S)
        self._bin = max(round(rate_hz / points_per_s), 1)
        self._frame = self._bin * max(round(_FRAME_S * rate_hz / self._bin), 1)
        self._pieces: list[NDArray[Any]] = []
        self._held = self._next = 0

    def add(self, first: int, samples: NDArray[Any]) -> dict[str, Any] | None:
        """Take the stream's samples from index `first` on. Return a frame when there is enough for one."""
        if first != self._next:
            self._pieces, self._held = [], 0
        self._pieces.append(samples[:, self._route.columns])
        self._held += len(samples)
        self._next = first + len(samples)
        if self._held < self._frame:
            return None
        signal = np.concatenate(self._pieces)
        start = self._next - self._held
        points, self._held = divmod(self._held, self._bin)
        self._pieces = [signal[points * self._bin :]]
        bins = signal[: points * self._bin].reshape(points, self._bin, -1)
        with np.errstate(invalid="ignore", over="ignore"):
            edges = (bins.min(axis=1), bins.max(axis=1))
            low, high = ((edge * self._route.scales).round(3).T.tolist() for edge in edges)
        return {"sample": start, "samples_per_point": self._bin, "low": low, "high": high}


class Analyser:
    """Gives the latest second's spectrum, for a few channels in turn, so that no frame delays a hop."""

    def __init__(self, route: Route, channels: tuple[str, ...], rate_hz: float) -> None:
        self._route, self._channels, self._rate_hz = route, channels, rate_hz
        length = min(max(round(rate_hz), 16), _MOST_SEGMENT)
        self._history = History(length / rate_hz, rate_hz, route.source_channels)
        window = np.hanning(length + 1)[:-1]
        self._window = window * np.sqrt(2 / rate_hz / np.sum(window**2))
        self._next = self._due = self._turn = 0

    def add(self, first: int, samples: NDArray[Any]) -> dict[str, Any] | None:
        """Take the stream's samples from index `first` on. Return a frame when one is due."""
        if first != self._next:
            self._history.clear()
        self._history.add(samples)
        self._next = first + len(samples)
        own = slice(self._turn, self._turn + _MOST_SPECTRA)
        if self._next < self._due or (signal := self._history.whole(self._route.columns[own])) is None:
            return None
        self._due = self._next + round(_SPECTRUM_EVERY_S * self._rate_hz)
        self._turn = own.stop if own.stop < len(self._channels) else 0
        with np.errstate(all="ignore"):
            rows = (signal * self._route.scales[own]).T
            spectra = np.fft.rfft((rows - rows.mean(axis=1, keepdims=True)) * self._window)[:, :_MOST_BINS]
            decibels = np.round(20 * np.log10(np.abs(spectra)), 1)
        return {
            "channels": self._channels[own],
            "hz_per_bin": self._rate_hz / len(self._window),
            "power_db": decibels.tolist(),
        }


class Comparer:
    """Thins a model's signal before and after its cleaning stages."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder, count = decoder, 2 * len(decoder.model.channels)
        self._thinner = Thinner(Route(np.arange(count), np.ones(count), count), decoder.model.rate_hz)

    def add(self, stop: int, hops: int) -> dict[str, Any] | None:
        """Take the latest hops, which end before the stream's sample `stop`. A frame may come back."""
        model, both = self.decoder.model, self.decoder.latest_cleaned(hops * self.decoder.hop)
        if (frame := self._thinner.add(stop - len(both), both)) is None:
            return None
        edges, count = {edge: frame.pop(edge) for edge in ("low", "high")}, len(model.channels)
        return {
            "channels": model.channels,
            "unit": model.unit,
            "rate": model.rate_hz,
            "delay_samples": self.decoder.delay,
            **frame,
            "before": {edge: values[:count] for edge, values in edges.items()},
            "after": {edge: values[count:] for edge, values in edges.items()},
        }


class Watcher:
    """Checks channels that no model does. With no training data, it compares each with the others."""

    def __init__(self, backend: Backend, channels: tuple[str, ...], rate_hz: float, route: Route) -> None:
        window = max(round(_WATCHED_S * rate_hz), 4)
        space = Workspace(backend, window, window, max_hops=1)
        layout = Layout(channels, rate_hz, window, window)
        self._check = QualityCheck(space, layout, default_limits(len(channels)))
        self.feeder = Feeder(space, len(channels), self._check.bind, remove_offset=True)
        self.feeder.route(route.columns, route.scales)
        self.faults: Sequence[Fault] = ()
        self._typical: deque[float] = deque(maxlen=_WATCHED_WINDOWS)

    def push(self, samples: NDArray[Any]) -> None:
        """Take a chunk of the stream."""
        for _ in self.feeder.run(samples):
            faults, levels = self._check.faults(self.feeder, 0, self.feeder.done), self._check.levels
            if (alive := levels > 0).any():
                self._typical.append(float(np.median(levels[alive])))
            # The typical channel at its quietest, since a gesture leaves some sound ones far behind.
            silent = np.flatnonzero(alive & (levels < min(self._typical, default=0) / SILENT_RATIO)).tolist()
            others = [fault for fault in faults if fault.channel not in silent]
            self.faults = sorted([*others, *(Fault(channel, "too_small", True) for channel in silent)])
