"""What a model of motor units finds in a recording, through the kernels that run live."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.finders import UnitFinder
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.stages.motor_units import TOP_RATE_HZ, unit_names

_PAUSE_S = 0.25


@dataclass(frozen=True)
class Trace:
    """Samples are the recording's."""

    model: Model
    recording: Recording
    firings: dict[str, NDArray[np.int64]]
    sources: NDArray[np.float32]
    """(samples, units). Each peaks above 1 at its unit's firings."""
    rates: NDArray[np.float32]
    """(hops, units), in Hz."""
    rate_samples: NDArray[np.int64]
    """(hops,): the middle of the window that each rate is smoothed over."""

    @functools.cached_property
    def fit(self) -> dict[str, Any]:
        """The stage's description."""
        key, stage = recipes.paths(self.model.recipe)[0].features[0]
        return stage.describe(self.model.learned[key], self.model.layout)

    def units(self) -> list[dict[str, Any]]:
        """Each one's quality, and how it fired. Pauses count for neither the rate nor the variation."""
        rate_hz, rows = self.model.rate_hz, []
        for about, samples in zip(self.fit["units"], self.firings.values(), strict=True):
            intervals = np.diff(samples) / rate_hz
            steady = intervals[intervals < _PAUSE_S]
            own = (
                {"rate_hz": round(1 / steady.mean(), 1), "variation": round(steady.std() / steady.mean(), 3)}
                if len(steady)
                else {}
            )
            rows.append(
                {**about, "firings": len(samples), "rate_hz": None, "variation": None}
                | {k: float(v) for k, v in own.items()}
            )
        return rows

    def signal(self) -> NDArray[np.float32]:
        """(samples, channels): the model's channels of the recording, unfiltered."""
        route = match(self.model.input, self.recording.info)
        blocks = (block[:, route.columns] * route.scales for block in self.recording.blocks())
        return np.asarray(np.nan_to_num(np.concatenate([block.astype(np.float32) for block in blocks])))


def trace_of(model: Model, recording: Recording, backend: str) -> Trace:
    """Each segment starts afresh. It has each firing once the filters have settled."""
    decoder = Decoder(model, hardware := get_backend(backend), live=False)
    decoder.route(match(model.input, recording.info))
    assert isinstance(decoder.finder, UnitFinder)
    separator, hop = decoder.finder.separator, decoder.hop
    lags = model.learned[recipes.paths(model.recipe)[0].features[0][0]]["lags"]
    sources = np.zeros((len(lags), recording.samples), np.float32)
    units, samples, rates, middles = [], [], [], []
    for start, stop in recording.segments:
        decoder.restart()
        for first, count in (
            launch for block in recording.blocks(start, stop) for launch in decoder.feeder.run(block)
        ):
            times, lasts = (
                np.arange(first * hop, (first + count) * hop),
                start + (first + 1 + np.arange(count)) * hop - 1,
            )
            ring = separator.sources[:, hardware.upload(times & decoder.space.mask)]
            sources[:, start + times[0] : start + times[-1] + 1] = hardware.download(ring)
            hops, own, slots = np.nonzero(separator.ages[:count])
            at = lasts[hops] - separator.ages[hops, own, slots] - lags[own]
            settled = at >= start + decoder.settle
            units.append(own[settled])
            samples.append(at[settled])
            rates.append(decoder.answers[:count] * TOP_RATE_HZ)
            middles.append(lasts - decoder.window // 2)
    for source, lag in zip(sources, lags.tolist(), strict=True):
        source[:] = np.roll(source, -lag)
    unit_of, sample_of = np.concatenate(units), np.concatenate(samples)
    firings = {name: sample_of[unit_of == number] for number, name in enumerate(unit_names(len(lags)))}
    return Trace(model, recording, firings, sources.T, np.concatenate(rates), np.concatenate(middles))
