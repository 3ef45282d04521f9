"""Convolutive blind source separation: the motor units under one grid, from many starts at once.

A start is the signal at one instant. Its filter gives a source, whose highest peaks give the mean action
potential, and that, whitened, is the next filter. This is FastICA's fixed point, with a contrast that counts
only the peaks. Each round's starts come from what the units so far leave of the signal.
"""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend
from nervelane.kernels.ops import pulses
from nervelane.kernels.ops.pulses import COUNT, CUT, SILHOUETTE, Trains

REACH_S = 0.01
"""Two firings of one unit are further apart."""
LEAST_FIRINGS = 30
SAME_SHARE = 0.3
"""Two trains that share more of the smaller one's firings are one unit."""

_SHAPE_S, _SHIFT_S, _LAG_S = 0.02, 0.012, 0.03
_LOADING, _LEAST_LOADING = 0.02, 1e-5
_FIRST_PULSES, _LAST_PULSES_HZ, _GROWING_STEPS, _PEELED_STEPS, _SETTLING_STEPS = 16, 4.0, 5, 3, 2
_POLISHING_STEPS, _SHARPENING = 3, 0.3
_PROMISING = 0.08
"""By so much less than the least silhouette, a train is still polished."""
_MOST_HASTY_SHARE = 0.1
_SKETCH = 256
_PRIOR_SHARES = 0.1, 0.5
_ALIGNED = 8


class Fit(NamedTuple):
    """Filters with what they find, in the back end's memory."""

    trains: Trains
    filters: Array
    """(trains, delays * channels). Their sources have a variance of about 1."""
    scores: Array
    """(trains, 3). See `pulses.choose`."""

    def taken(self, rows: Array) -> "Fit":
        """These alone."""
        return Fit(self.trains.taken(rows), self.filters[rows], self.scores[rows])

    def joined(self, other: "Fit") -> "Fit":
        """These, and then the others."""
        places, weights = (np.concatenate(pair) for pair in zip(self.trains, other.trains, strict=True))
        filters, scores = (np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True))
        return Fit(Trains(places, weights), filters, scores)


class Units(NamedTuple):
    """On the host. Each has a row for each unit."""

    filters: NDArray[np.float32]
    """(units, delays, channels), for the signal's own unit. A firing is over 1."""
    shapes: NDArray[np.float32]
    """The same size: the part of the mean action potential that the filter sees."""
    firings: list[NDArray[np.int64]]
    """The samples at which the source peaks."""
    lags: NDArray[np.int32]
    """By how much those follow the action potential's own peak."""
    silhouettes: NDArray[np.float32]
    pulse_to_noise_db: NDArray[np.float32]


class Grid:
    """One grid's signal, (samples, channels), ready to be separated.

    Some of a `prior`, the `covariances` of another signal, goes into the whitening, so that filters go on
    refusing the units that were active in that one. The weaker this signal is beside it, the more.
    """

    def __init__(
        self, backend: Backend, signal: NDArray[np.float32], rate_hz: float, delays: int, prior: Array = None
    ) -> None:
        self._backend, self._rate_hz, self._delays = backend, rate_hz, delays
        self.reach, self._shape, self._shift = (
            max(round(time_s * rate_hz), 1) for time_s in (REACH_S, _SHAPE_S, _SHIFT_S)
        )
        self._margin = self._shape + self._shift + delays
        samples, self._channels = signal.shape
        # Tensor cores want rows of whole groups of channels.
        width = -(-self._channels // _ALIGNED) * _ALIGNED
        self._signal = backend.zeros((samples, width), np.float32)
        self._signal[:, : self._channels] = backend.adopt(signal)
        exact = self._signal.astype(np.float64)
        lagged = np.stack([exact[: samples - lag].T @ exact[lag:] for lag in range(delays)]) / samples
        own = lagged[:, : self._channels, : self._channels]
        self.covariances: NDArray[np.float64] = backend.download(own)
        """(delays, channels, channels), of each sample with that so many later."""
        if prior is not None:
            lacking = 1 - np.trace(self.covariances[0]) / max(np.trace(prior[0]), 1e-30)
            own += float(np.clip(lacking, *_PRIOR_SHARES)) * backend.upload(prior)
        variances = np.linalg.eigvalsh(backend.download(own[0]))
        self._scale = float(max(variances.mean(), 1e-30) ** -0.5)
        self._signal *= np.float32(self._scale)
        self._prepared = pulses.prepared(backend, self._signal)

        # The weakest half of the directions is noise, which whitening must not raise without limit.
        variances = variances[variances > 1e-9 * variances.mean()] * self._scale**2
        noise = variances[: max(len(variances) // 2, 1)].sum() / max(len(variances) // 2, 1)
        blocks = np.concatenate([lagged[:0:-1].transpose(0, 2, 1), lagged]) * self._scale**2
        order = backend.upload(np.arange(delays) - np.arange(delays)[:, None] + delays - 1)
        covariance = blocks[order].transpose(0, 2, 1, 3).reshape(delays * width, -1).copy()
        covariance.reshape(-1)[:: len(covariance) + 1] += max(_LOADING * noise, _LEAST_LOADING)
        self._whitening = pulses.whitening(backend, covariance)
        # Each sample's whitened power. It only corrects heights a little, so a random sketch is exact enough.
        signs = np.random.default_rng(0).integers(0, 2, (_SKETCH, len(covariance)), np.int8)
        sketch = (2 * backend.upload(signs).astype(np.float32) - 1) @ self._whitening / _SKETCH**0.5
        white = pulses.sources(backend, self._prepared, sketch)
        self._own = np.square(white, out=white).sum(axis=1)

    def search(self, starts: int, rounds: Iterable[object], least_silhouette: float, seed: int) -> Fit | None:
        """The distinct units, the best first. There is a round for each item of `rounds`."""
        backend, random, kept, rest = self._backend, np.random.default_rng(seed), None, self._signal
        last = max(_LAST_PULSES_HZ * len(rest) / self._rate_hz, _FIRST_PULSES)
        counts = [
            *np.geomspace(_FIRST_PULSES, last, _GROWING_STEPS).astype(int).tolist(),
            *[0] * _SETTLING_STEPS,
        ]
        for _ in rounds:
            if kept is not None:
                shapes = pulses.means(backend, self._signal, kept.trains, self._shape, 2 * self._shape)
                rest = pulses.peeled(backend, self._signal, kept.trains, shapes, self._shape, self.reach)
            if (trains := self._starts(rest, starts, random)) is None:
                break
            for step, count in enumerate(counts):
                fit = self._step(trains, count, rest if step < _PEELED_STEPS else self._signal)
                trains = fit.trains
            old = 0 if kept is None else len(kept.scores)
            fit = fit if kept is None else kept.joined(fit)
            if new := [row for row in self._distinct(fit, least_silhouette - _PROMISING) if row >= old]:
                fit = self.polished(self._centred(fit.trains.taken(_padded(backend, new))))
                fit = fit if kept is None else kept.joined(fit)
                rows = self._distinct(fit, least_silhouette)
                kept = fit.taken(backend.upload(np.array(rows))) if rows else None
        return kept

    def judged(self, filters: NDArray[np.float32]) -> tuple[Fit, NDArray[np.int64]]:
        """What filters such as `Units` has find in this signal, and how often each would have fired."""
        return self._found_by(self._as_rows(filters / self._scale))

    def like(self, shapes: NDArray[np.float32]) -> Trains:
        """The firings of units with about these shapes, however the other units have changed."""
        white = self._as_rows(shapes) @ self._whitening.T
        return self._found_by(white / _sizes(white)[:, None] @ self._whitening)[0].trains

    def polished(self, trains: Trains) -> Fit:
        """The fit that some steps from these trains lead to."""
        for _ in range(_POLISHING_STEPS):
            fit = self._step(trains, 0, self._signal)
            trains = fit.trains
        return fit

    def shared(self, trains: Trains) -> NDArray[np.int32]:
        """(trains, trains): their common firings. The diagonal has each one's count."""
        most_lag = round(_LAG_S * self._rate_hz)
        return self._backend.download(pulses.shared(self._backend, trains, self.reach, most_lag))

    def are_units(self, fit: Fit, least_silhouette: float) -> NDArray[np.bool_]:
        """Whether each train stands out from the noise, and isn't two units at once."""
        scores = self._backend.download(fit.scores)
        sound = (scores[:, SILHOUETTE] >= least_silhouette) & (scores[:, COUNT] >= LEAST_FIRINGS)
        firings = self._firings(fit.trains)
        for row in np.flatnonzero(sound).tolist():
            intervals = firings[row][1:] - firings[row][:-1]
            intervals.sort()
            sound[row] = (
                2 * intervals[int(_MOST_HASTY_SHARE * len(intervals))] > intervals[len(intervals) // 2]
            )
        return np.asarray(sound)

    def units(self, fit: Fit) -> Units:
        """What a model needs of these."""
        backend, count = self._backend, len(fit.scores)
        scores, firings = backend.download(fit.scores), self._firings(fit.trains)
        filters = backend.download(self._sharpened(fit)) * (
            self._scale / np.maximum(scores[:, CUT, None], 1e-9)
        )
        seen = backend.download(self._means(fit.trains, self._signal)) / self._scale
        shapes = pulses.means(backend, self._signal, fit.trains, self._shape, 2 * self._shape)
        powers = backend.download(np.square(shapes).reshape(count, 2 * self._shape, -1).sum(axis=2))
        lags = np.clip(self._shape - powers.argmax(axis=1), -self.reach, 3 * self.reach // 4)
        filters, seen = (
            rows.reshape(count, self._delays, -1)[:, :, : self._channels] for rows in (filters, seen)
        )
        return Units(
            filters,
            seen,
            firings,
            lags.astype(np.int32),
            scores[:, SILHOUETTE],
            self._pulse_to_noise_db(fit),
        )

    def _starts(self, signal: Array, count: int, random: np.random.Generator) -> Trains | None:
        """Single pulses, at peaks of the signal's power."""
        backend = self._backend
        power = np.square(signal).sum(axis=1, keepdims=True)
        heights, places = pulses.peaks(backend, power, self.reach, self._margin)
        # Chances in proportion to the amplitude keep the starts out of rest, and away from one large unit.
        chances = np.sqrt(backend.download(heights)[0], dtype=np.float64)
        if not chances.any():
            return None
        bins = random.choice(len(chances), count, p=chances / chances.sum())
        weights = backend.zeros((count, len(chances)), np.float32)
        weights[backend.upload(np.arange(count)), backend.upload(bins)] = 1
        return Trains(np.repeat(places, count, axis=0), weights)

    def _step(self, trains: Trains, count: int, signal: Array) -> Fit:
        backend = self._backend
        white = self._means(trains, signal) @ self._whitening.T
        sizes = _sizes(white)
        filters = (white / sizes[:, None]) @ self._whitening
        heights, places = self._peaks(filters)
        weights, scores = pulses.choose(backend, heights, places, trains, self._own, sizes, count)
        return Fit(Trains(places, weights), filters, scores)

    def _as_rows(self, arrays: NDArray[np.float32]) -> Array:
        wide = np.pad(arrays, ((0, 0), (0, 0), (0, self._signal.shape[1] - self._channels)))
        return self._backend.upload(wide.reshape(len(wide), -1))

    def _found_by(self, filters: Array) -> tuple[Fit, NDArray[np.int64]]:
        heights, places = self._peaks(filters)
        untaught = Trains(places, np.zeros_like(heights)), self._own, self._own
        weights, scores = pulses.choose(self._backend, heights, places, *untaught, 0)
        return Fit(Trains(places, weights), filters, scores), self._backend.download(
            (heights > 1).sum(axis=1)
        )

    def _means(self, trains: Trains, signal: Array) -> Array:
        return pulses.means(self._backend, signal, trains, self._delays - 1, self._delays)

    def _peaks(self, filters: Array) -> tuple[Array, Array]:
        values = pulses.sources(self._backend, self._prepared, filters)
        return pulses.peaks(self._backend, values, self.reach, self._margin)

    def _sharpened(self, fit: Fit) -> Array:
        """The filters, turned a little away from their highest other peaks, which are mostly other units'."""
        heights, places = self._peaks(fit.filters)
        heights *= fit.trains.weights == 0
        count = max(int(np.median(self._backend.download(fit.scores)[:, COUNT])), 1)
        others, _ = pulses.choose(self._backend, heights, places, fit.trains, self._own, self._own, count)
        own, other = (
            self._means(each, self._signal) @ self._whitening.T
            for each in (fit.trains, Trains(places, others))
        )
        sizes = _sizes(own)[:, None]
        own, other = own / sizes, other / sizes
        return (
            own - _SHARPENING * (other - own * (own * other).sum(axis=1, keepdims=True))
        ) @ self._whitening

    def _centred(self, trains: Trains) -> Trains:
        """Each moved to the lag at which its filter would see the most of its action potential."""
        backend, shift, delays = self._backend, self._shift, self._delays
        around = pulses.means(backend, self._signal, trains, delays - 1 + shift, delays + 2 * shift)
        shifts = np.arange(0, 2 * shift + 1, max(shift // 12, 1))
        rows = around.reshape(len(around), delays + 2 * shift, -1)[
            :, backend.upload(shifts[:, None] + np.arange(delays))
        ]
        white = rows.reshape(len(around) * len(shifts), -1) @ self._whitening.T
        best = np.square(white).sum(axis=1).reshape(len(around), -1).argmax(axis=1)
        return Trains(
            trains.places + backend.upload((shifts - shift).astype(np.int32))[best][:, None], trains.weights
        )

    def _distinct(self, fit: Fit, least_silhouette: float) -> list[int]:
        """The rows that are units, the best first, without those that repeat a better one."""
        common, sound = self.shared(fit.trains), self.are_units(fit, least_silhouette)
        same = common > SAME_SHARE * np.minimum.outer(np.diag(common), np.diag(common))
        rows: list[int] = []
        for row in np.argsort(-self._backend.download(fit.scores)[:, SILHOUETTE], kind="stable").tolist():
            if sound[row]:
                rows.append(row)
                sound &= ~same[row]
        return rows

    def _firings(self, trains: Trains) -> list[NDArray[np.int64]]:
        chosen = trains.weights > 0
        places, counts = (
            self._backend.download(each) for each in (trains.places[chosen], chosen.sum(axis=1))
        )
        wide = places.astype(np.int64)
        return [wide[start:stop] for start, stop in pairwise(accumulate(counts.tolist(), initial=0))]

    def _pulse_to_noise_db(self, fit: Fit) -> NDArray[np.float32]:
        """The mean square of the squared source at the firings, over that of its other positive samples."""
        backend = self._backend
        fourths = np.square(np.square(np.maximum(pulses.sources(backend, self._prepared, fit.filters), 0)))
        rows, bins = np.nonzero(fit.trains.weights)
        places, peaks = fit.trains.places[rows, bins], backend.zeros(fit.trains.weights.shape, np.float32)
        peaks[rows, bins] = fourths[places, rows]
        flank = max(self.reach // 6, 1)
        fourths[places[:, None] + backend.upload(np.arange(-flank, flank + 1)), rows[:, None]] = 0
        noise = fourths.sum(axis=0) / np.maximum((fourths > 0).sum(axis=0), 1)
        ratios = backend.download((peaks * fit.trains.weights).sum(axis=1) / (noise + 1e-30))
        return np.asarray(10 * np.log10(np.maximum(ratios, 1)), np.float32)


def _sizes(rows: Array) -> Array:
    return np.sqrt(np.square(rows).sum(axis=1)) + np.float32(1e-9)


def _padded(backend: Backend, rows: list[int]) -> Array:
    """The rows, repeated up to a count that suits tensor cores."""
    return backend.upload(np.resize(rows, -(-len(rows) // _ALIGNED) * _ALIGNED))
