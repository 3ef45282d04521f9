"""The steps of a search for trains of pulses that are convolved with unknown shapes, for many trains at once.

A filter is (delays * channels,), the oldest sample first. Its source at a sample is its product with the
`delays` samples that end there. Two pulses of a train are more than `reach` samples apart, so time is cut
into bins of `reach + 1`, and a train is a place and a weight for each bin. Most weights are 0.
All arrays are in the back end's memory.
"""

from typing import NamedTuple

import numpy as np

from nervelane.kernels.backends import Array, Backend, twin

MOST_LAG = 255
SPLIT_STEPS = 8
SURE_PULSES = 10
"""The split starts from the height that so many peaks reach, so that a few artifacts can't be its top."""
CUT, SILHOUETTE, COUNT = range(3)


class Trains(NamedTuple):
    """Each is (trains, bins)."""

    places: Array
    """int32. Only those with a weight mean anything."""
    weights: Array
    """float32. A train's are equal, and add up to 1."""

    def taken(self, rows: Array) -> "Trains":
        """These trains alone."""
        return Trains(self.places[rows], self.weights[rows])


def prepared(backend: Backend, signal: Array) -> Array:
    """(samples, channels) of about unit size, as `sources` takes them. A GPU multiplies in half precision."""
    return twin(backend, __name__).prepared(signal)


def sources(backend: Backend, signal: Array, filters: Array) -> Array:
    """(samples, filters), float32, of a `prepared` signal. The first `delays - 1` samples give 0."""
    return twin(backend, __name__).sources(signal, filters)


def whitening(backend: Backend, covariance: Array) -> Array:
    """The inverse of a float64 matrix's Cholesky factor, as float32."""
    return twin(backend, __name__).whitening(covariance).astype(np.float32, order="C")


def peaks(backend: Backend, values: Array, reach: int, margin: int) -> tuple[Array, Array]:
    """The heights and the places, (columns, bins), of the positive values that are highest within `reach`.

    A bin without one has the height 0, as have those within `margin`, at least `reach`, of either end.
    """
    shape = (values.shape[1], len(values) // (reach + 1))
    heights, places = backend.zeros(shape, np.float32), backend.zeros(shape, np.int32)
    twin(backend, __name__).peaks(values, reach, margin, heights, places)
    return heights, places


def choose(
    backend: Backend, heights: Array, places: Array, taught: Trains, own: Array, sizes: Array, count: int
) -> tuple[Array, Array]:
    """The weights of each train's `count` highest peaks, or with 0, of the higher of two clusters.

    A filter that is the mean of some pulses flatters each of them, by its weight times `own` at its place
    over the filter's entry in `sizes`. That is first taken out of `heights`, in place. Also returns each
    train's `CUT`, `SILHOUETTE` and `COUNT`, which are those of the two clusters of the squared heights.
    """
    weights, scores = backend.zeros(heights.shape, np.float32), backend.zeros((len(heights), 3), np.float32)
    twin(backend, __name__).choose(heights, places, *taught, own, sizes, count, weights, scores)
    return weights, scores


def means(backend: Backend, signal: Array, trains: Trains, back: int, length: int) -> Array:
    """(trains, length * channels): the mean of the `length` samples that start `back` before each pulse."""
    found = backend.zeros((len(trains.places), length * signal.shape[1]), np.float32)
    twin(backend, __name__).means(signal, *trains, back, found)
    return found


def peeled(backend: Backend, signal: Array, trains: Trains, shapes: Array, back: int, reach: int) -> Array:
    """The signal less the `shapes`, which `means` gave, at each pulse."""
    rest = signal.copy()
    twin(backend, __name__).peel(rest, *trains, shapes, back, reach + 1)
    return rest


def shared(backend: Backend, trains: Trains, reach: int, most_lag: int) -> Array:
    """(trains, trains), int32: the most pulses that two have within one sample, at any constant lag."""
    found = backend.zeros((len(trains.places),) * 2, np.int32)
    twin(backend, __name__).shared(*trains, reach + 1, min(most_lag, MOST_LAG), found)
    return found
