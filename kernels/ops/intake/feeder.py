"""Feeds chunks of any size to a program, through the pinned ring, one whole hop at a time."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nervelane.kernels.backends import Array, Step, in_order, twin
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import intake

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def as_floats(samples: NDArray[Any]) -> NDArray[Any]:
    """`samples` as `Feeder.feed` takes them: C-contiguous, in the narrowest float that holds them exactly."""
    dtype = samples.dtype
    if (dtype is _FLOAT32 or dtype is _FLOAT64) and samples.flags.carray:
        return samples
    return np.require(samples, _FLOAT32 if np.can_cast(dtype, _FLOAT32) else _FLOAT64, ("C", "A", "E"))


def live_feeder(
    space: Workspace, channels: int, build: Callable[[Array], Step], *, remove_offset: bool
) -> "Feeder":
    """The back end's quickest for one hop at a time."""
    kind: type[Feeder] = twin(space.backend, intake.__name__).feeder_for(space.hop * channels) or Feeder
    return kind(space, channels, build, remove_offset=remove_offset, live=True)


class Feeder:
    """Owns the pinned ring and the program that reads it.

    `build` gets the ring of input samples in the back end's memory, and returns the work to do on it.
    With `remove_offset`, each channel's first sample is subtracted before narrowing to float32. For a
    high-pass filter that is the same as starting it in its steady state. With `threaded`, several cores
    take in a long chunk.
    """

    def __init__(
        self,
        space: Workspace,
        channels: int,
        build: Callable[[Array], Step],
        *,
        remove_offset: bool = False,
        live: bool = False,
        threaded: bool = False,
    ) -> None:
        from nervelane.kernels.ops.intake.host import ADMIT

        self._space = space
        self._admit_narrow, self._admit_wide = ADMIT[_FLOAT32], ADMIT[_FLOAT64]
        self._bulk_rows = 2 * intake.LEAST_SHARE_VALUES // channels if threaded else space.capacity
        self._hop = space.hop
        self._mask = space.mask
        self._room = space.hop * space.max_hops
        self._remove_offset = remove_offset
        self.ring, pinned_ring = space.backend.shared((space.capacity, channels), np.float32)
        self._invalid_rows = np.empty(space.capacity, np.int64)
        self._invalid = np.zeros((space.capacity, channels), np.uint8)
        self._terms = np.ones((3, channels))
        self._columns = np.arange(channels)
        signal = space.ring(channels)
        steps = [self._bind_intake(pinned_ring, signal), build(signal)]
        self._launch, self.wait, self.is_done = space.backend.program(
            in_order(steps), live=live and space.is_capturable
        )
        """Call `wait` after `feed` has launched hops, before reading their results or feeding again."""
        if live and not space.is_capturable:
            self._launch(1)
            self.wait()
        self.invalid_count = 0
        """NaN, infinite and absurd values seen. Each was replaced by its channel's last good value."""
        self.restart()

    def _bind_intake(self, pinned_ring: Array, signal: Array) -> Step:
        cursor, pinned_cursor = self._space.backend.shared((1,), np.int64)
        # With cold caches, each call into NumPy costs the hop some 10 µs. A memoryview needs none.
        self._cursor = cursor.data
        return intake.bind(self._space, pinned_ring, pinned_cursor, signal)

    def buffer(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Memory for a source to write its chunks to, from which they are fed the soonest."""
        return np.empty(shape, dtype)

    def admissible(self, samples: NDArray[Any]) -> NDArray[Any]:
        """`samples` as `feed` takes them."""
        return as_floats(samples)

    def restart(self) -> None:
        """Take the next sample as the first of a new signal."""
        self.done = 0
        """Samples processed since the restart."""
        self.pending = 0
        """Samples that wait for their hop to fill."""
        self.invalid_until = 0
        """No sample from this one on is invalid."""
        self._terms[intake.OFFSET] = np.nan if self._remove_offset else 0.0
        self._terms[intake.LAST_GOOD] = 0.0
        self._invalid_rows[:] = np.iinfo(np.int64).min

    def route(self, columns: NDArray[np.int64], scales: NDArray[np.float64]) -> None:
        """Take channel c from column `columns[c]` of each chunk, times `scales[c]`."""
        self._columns = np.array(columns, np.int64)
        self._terms[intake.SCALE] = scales

    def feed(self, samples: NDArray[Any], start: int, stop: int) -> tuple[int, int]:
        """Take rows from `samples[start:stop]`, and launch the program if they complete a hop.

        `samples` must come from `admissible` or `as_floats`, and have every column of the route.

        Returns the first row not taken and the number of hops launched.
        """
        pending = self.pending
        if stop - start > self._room - pending:
            stop = start + self._room - pending
        position = self.done + pending
        admit = self._admit_narrow if samples.itemsize == 4 else self._admit_wide
        if stop - start > self._bulk_rows:
            from nervelane.kernels.ops.intake.bulk import admit_on_threads

            admit = admit_on_threads
        invalid = admit(
            samples,
            start,
            stop,
            position,
            self._columns,
            self._terms,
            self.ring,
            self._invalid,
            self._invalid_rows,
        )
        if invalid:
            self.invalid_count += invalid
            self.invalid_until = position + stop - start
        pending += stop - start
        hops = pending // self._hop
        self.pending = pending - hops * self._hop
        if hops:
            self._cursor[0] = self.done
            self._launch(hops)
            self.done += hops * self._hop
        return stop, hops

    def run(self, samples: NDArray[Any]) -> Iterator[tuple[int, int]]:
        """Feed all of `samples`. After each launch, yield its first hop's number and its count of hops."""
        start, samples = 0, as_floats(samples)
        while start < len(samples):
            start, hops = self.feed(samples, start, len(samples))
            if hops:
                self.wait()
                yield self.done // self._hop - hops, hops

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """Copies of all that carries over from one sample to the next, on the host and in the kernels."""
        counts = np.array([self.done, self.pending, self.invalid_until], np.int64)
        kernels = {
            f"state{n}": self._space.backend.download(state) for n, state in enumerate(self._space.states)
        }
        return {
            "counts": counts,
            **kernels,
            **{name: array.copy() for name, array in self._host_state().items()},
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Go on from the snapshot of a feeder with the same program. Raises `ValueError` for any other."""
        done, pending, invalid_until = snapshot["counts"].tolist()
        if done < 0 or not 0 <= pending < self._hop:
            raise ValueError("its counts are impossible")
        self.done, self.pending, self.invalid_until = done, pending, invalid_until
        for name, array in self._host_state().items():
            array[...] = snapshot[name]
        backend = self._space.backend
        for number, state in enumerate(self._space.states):
            state[...] = backend.upload(snapshot[f"state{number}"])
        for bookmark in self._space.bookmarks:
            bookmark[...] = 0
        backend.download(self._space.cursor)  # Waits for the copies, which the program's stream wouldn't.

    def _host_state(self) -> dict[str, NDArray[Any]]:
        return {
            "ring": self.ring,
            "terms": self._terms,
            "invalid": self._invalid,
            "invalid_rows": self._invalid_rows,
        }

    def invalid_share(self, start: int, stop: int) -> NDArray[np.float64]:
        """The share of invalid values in each channel, among recent samples `start` to `stop`."""
        samples = np.arange(start, stop)
        rows = samples & self._mask
        return np.asarray(self._invalid[rows[self._invalid_rows[rows] == samples]].sum(axis=0) / len(samples))
