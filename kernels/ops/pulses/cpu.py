import numpy as np
from scipy.linalg import cholesky, lapack

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.ops.pulses import COUNT, CUT, SILHOUETTE, SPLIT_STEPS, SURE_PULSES

_TRAINS = "i4[:, ::1], f4[:, ::1]"


def prepared(signal: Array) -> Array:
    return signal


def sources(signal: Array, filters: Array) -> Array:
    (samples, channels), width = signal.shape, filters.shape[1]
    delays, found = width // channels, np.zeros((samples, len(filters)), np.float32)
    # The stretches that end `delays` apart don't overlap, so they are a matrix as they lie.
    for phase in range(delays):
        rows = signal[phase : samples - (samples - phase) % delays].reshape(-1, width)
        np.matmul(rows, filters.T, out=found[phase + delays - 1 :: delays])
    return found


def whitening(covariance: Array) -> Array:
    return lapack.dtrtri(cholesky(covariance, lower=True), lower=True)[0]


@compiled("void(f4[:, ::1], i8, i8, f4[:, ::1], i4[:, ::1], i8, i8)", allocates=True)
def _peaks(
    values: Array, reach: int, margin: int, heights: Array, places: Array, start: int, stop: int
) -> None:
    columns = values.shape[1]
    best, at, others = np.empty(columns, np.float32), np.empty(columns, np.int32), np.empty(columns, np.int32)
    for number in range(start, stop):
        first = number * (reach + 1)
        if first < margin or first + reach + margin >= len(values):
            continue
        best[:], at[:], others[:] = 0, first, 0
        for time in range(first, first + reach + 1):
            row = values[time]
            for column in range(columns):
                at[column] = time if row[column] > best[column] else at[column]
                best[column] = max(row[column], best[column])
        for step in range(1, reach + 1):
            before, after = values[first - step], values[first + reach + step]
            early, late = np.int32(first - step + reach), np.int32(first + step)
            for column in range(columns):
                others[column] |= (at[column] <= early) & (before[column] >= best[column])
                others[column] |= (at[column] >= late) & (after[column] > best[column])
        for column in range(columns):
            heights[column, number], places[column, number] = (
                0 if others[column] else best[column],
                at[column],
            )


def peaks(values: Array, reach: int, margin: int, heights: Array, places: Array) -> None:
    spread(lambda start, stop: _peaks(values, reach, margin, heights, places, start, stop), heights.shape[1])


def choose(
    heights: Array,
    places: Array,
    taught_places: Array,
    taught_weights: Array,
    own: Array,
    sizes: Array,
    count: int,
    weights: Array,
    scores: Array,
) -> None:
    taught = np.nonzero((taught_weights > 0) & (heights > 0) & (places == taught_places))
    shares = taught_weights[taught]
    flattery = shares * own[places[taught]] / sizes[taught[0]]
    heights[taught] = np.maximum((heights[taught] - flattery) / np.maximum(1 - shares, 0.5), 0)
    rank = min(count or SURE_PULSES, heights.shape[1])
    least = np.partition(heights, -rank, axis=1)[:, -rank, None]
    if count:
        chosen = (heights >= least) & (heights > 0)
    else:
        squares = heights**2
        _split(squares, least[:, 0] ** 2 / 2, scores)
        chosen = squares > scores[:, CUT, None]
        scores[:, CUT] **= 0.5
    scores[:, COUNT] = chosen.sum(axis=1)
    np.divide(chosen, np.maximum(scores[:, COUNT, None], 1), out=weights)


@compiled("void(f4[:, ::1], f4[::1], f4[:, ::1])")
def _split(squares: Array, cuts: Array, scores: Array) -> None:
    for train, row in enumerate(squares):
        cut, high, low = 1.0 * cuts[train], 0.0, 0.0
        for _ in range(SPLIT_STEPS):
            high, low, highs, lows = 0.0, 0.0, 0, 0
            for value in row:
                if value > cut:
                    high, highs = high + value, highs + 1
                elif value:
                    low, lows = low + value, lows + 1
            high, low = high / max(highs, 1), low / max(lows, 1)
            cut = (high + low) / 2
        near = far = 0.0
        for value in row:
            if value > cut:
                near, far = near + (value - high) ** 2, far + (value - low) ** 2
        scores[train, CUT], scores[train, SILHOUETTE] = cut, (far - near) / max(far, near, 1e-30)


@compiled(f"void(f4[:, ::1], {_TRAINS}, i8, f4[:, ::1], i8, i8)")
def _means(
    signal: Array, places: Array, weights: Array, back: int, found: Array, start: int, stop: int
) -> None:
    flat, width = signal.reshape(-1), found.shape[1]
    for train in range(start, stop):
        row = found[train]
        for number, weight in enumerate(weights[train]):
            if weight:
                piece = flat[(places[train, number] - back) * signal.shape[1] :]
                for place in range(width):
                    row[place] += weight * piece[place]


def means(signal: Array, places: Array, weights: Array, back: int, found: Array) -> None:
    spread(lambda start, stop: _means(signal, places, weights, back, found, start, stop), len(found))


@compiled(f"void(f4[:, ::1], {_TRAINS}, f4[:, ::1], i8, i8)")
def peel(signal: Array, places: Array, weights: Array, shapes: Array, back: int, bin_samples: int) -> None:
    flat = signal.reshape(-1)
    for train, shape in enumerate(shapes):
        for number, weight in enumerate(weights[train]):
            if weight:
                piece = flat[(places[train, number] - back) * signal.shape[1] :]
                for place in range(len(shape)):
                    piece[place] -= shape[place]


@compiled("void(i4[::1], i8[::1], i8, i4[:, ::1])", allocates=True)
def _shared(pulses: Array, edges: Array, most_lag: int, found: Array) -> None:
    lags = np.empty(2 * most_lag + 1, np.int32)
    for one in range(len(found)):
        for other in range(one + 1):
            lags[:], first, end = 0, edges[other], edges[other + 1]
            for time in pulses[edges[one] : edges[one + 1]]:
                while first < end and pulses[first] < time - most_lag:
                    first += 1
                at = first
                while at < end and pulses[at] <= time + most_lag:
                    lags[pulses[at] - time + most_lag] += 1
                    at += 1
            for lag in range(1, 2 * most_lag):
                found[one, other] = max(found[one, other], lags[lag - 1] + lags[lag] + lags[lag + 1])
            found[other, one] = found[one, other]


def shared(places: Array, weights: Array, bin_samples: int, most_lag: int, found: Array) -> None:
    _shared(places[weights > 0], np.cumsum([0, *np.count_nonzero(weights, axis=1)]), most_lag, found)
