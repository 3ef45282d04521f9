"""The training data as a stage sees it: the signal so far, and a way to run kernels over it."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nervelane.kernels.backends import Array, Backend, Step, get_backend, in_order
from nervelane.kernels.backends.workspace import Workspace, batch_hops
from nervelane.kernels.ops.intake.feeder import Feeder
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages import spool
from nervelane.pipelines.stages.layout import Layout, Tap

if TYPE_CHECKING:
    from nervelane.pipelines.stages.base import FeatureStage, SignalStage

Kernel = Callable[[Workspace, Array, Array], Step]
"""Binds a step from a ring to an output buffer."""


@dataclass(frozen=True)
class TrainingSignal:
    """Continuous segments of signal, and the windows in them that have a label."""

    backend: Backend
    layout: Layout
    seed: int
    segments: Sequence[NDArray[np.float32]]
    """Each is (samples, channels), and a whole number of hops long. See `spool` for where they lie."""
    hops: Sequence[NDArray[np.int64]]
    """For each segment, the rising numbers of the hops whose windows are wanted."""
    labels: Sequence[NDArray[np.int64]] | None = None
    """For each segment, the class of each wanted window."""
    classes: tuple[str, ...] = ()
    rest: int | None = None

    def window_labels(self) -> NDArray[np.int64]:
        """In the order of `per_window`. Raises `TrainingError` where the windows have no classes."""
        if self.labels is None or not self.classes:
            raise TrainingError("A stage of this recipe learns from classes, and these windows have none.")
        return np.concatenate(self.labels)

    def by_segment(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """A value for each wanted window, cut into an array for each segment."""
        return np.split(values, np.cumsum([len(hops) for hops in self.hops])[:-1])

    def through(self, kernel: Kernel) -> Self:
        """The signal after a kernel from ring to ring. Each segment starts afresh."""
        space = self._workspace(len(self.layout.channels))
        target = space.ring(len(self.layout.channels))
        return self._copied(space, lambda source: kernel(space, source, target), self.layout, [target])

    def tapped(self, tap: Tap) -> Self:
        """A branch's part of the signal."""
        if not tap.is_copy:
            return dataclasses.replace(self, layout=tap.layout)
        space, rings = self._workspace(len(self.layout.channels)), []

        def build(source: Array) -> Step:
            steps, _, ring = tap.bind(space, source)
            rings.append(ring)
            return in_order(steps)

        return self._copied(space, build, tap.layout, rings)

    def among(self, windows: NDArray[np.bool_]) -> Self:
        """With only these of the wanted windows, and the segments that hold any."""
        masks = self.by_segment(windows)
        used = [number for number, mask in enumerate(masks) if mask.any()]
        labels = self.labels and [self.labels[number][masks[number]] for number in used]
        hops = [self.hops[number][masks[number]] for number in used]
        return dataclasses.replace(self, segments=[self.segments[n] for n in used], hops=hops, labels=labels)

    def picked(self, columns: Sequence[int]) -> Self:
        """Only these channels."""
        layout = dataclasses.replace(self.layout, channels=tuple(self.layout.channels[n] for n in columns))
        segments = spool.empty_segments([len(segment) for segment in self.segments], len(columns))
        for source, target in zip(self.segments, segments, strict=True):
            _fill(target, (block[:, columns] for block in spool.blocks(source)))
        return dataclasses.replace(self, layout=layout, segments=segments)

    def silence(self, channels: NDArray[np.bool_]) -> None:
        """Set these channels to 0, in place."""
        for segment in self.segments if channels.any() else ():
            for block in spool.blocks(segment):
                block[:, channels] = 0

    def _copied(
        self, space: Workspace, build: Callable[[Array], Step], layout: Layout, rings: list[Array]
    ) -> Self:
        """The signal of this layout that the program writes to `rings[0]`, which `build` may put there."""
        sizes = [len(segment) // space.hop * layout.hop for segment in self.segments]
        results = spool.empty_segments(sizes, len(layout.channels))
        for index, first, count in self._launches(space, build):
            samples = np.arange(first * layout.hop, (first + count) * layout.hop)
            places = self.backend.upload(samples % len(rings[0]))
            results[index][samples] = self.backend.download(rings[0][places])
            spool.release(results[index])
        return dataclasses.replace(self, layout=layout, segments=results)

    def after(self, stage: "SignalStage", learned: Learned) -> Self:
        """The signal after a fitted stage."""
        return self.through(
            lambda space, source, target: stage.bind(space, self.layout, learned, source, target)
        )

    def per_window(
        self, kernel: Kernel, shape: tuple[int, ...], dtype: DTypeLike = np.float32
    ) -> NDArray[Any]:
        """(wanted windows, *shape), from a kernel that writes one row for each window."""
        space = self._workspace(math.prod(shape))
        rows = space.rows(*shape, dtype=dtype)
        found, done = np.empty((sum(map(len, self.hops)), *shape), dtype), 0
        for index, first, count in self._launches(space, lambda source: kernel(space, source, rows)):
            hops = self.hops[index]
            wanted = hops[np.searchsorted(hops, first) : np.searchsorted(hops, first + count)]
            found[done : done + len(wanted)] = self.backend.download(
                rows[self.backend.upload(wanted - first)]
            )
            done += len(wanted)
        return found[:done]

    def features(self, stage: "FeatureStage", learned: Learned) -> NDArray[np.float32]:
        """(wanted windows, the stage's width)."""
        return self.per_window(
            lambda space, source, rows: stage.bind(space, self.layout, learned, source, rows, 0),
            (stage.width(self.layout),),
        )

    def windows(self) -> list[NDArray[np.float32]]:
        """A view of each wanted window, (samples, channels), in the order of `per_window`."""
        return [
            segment[end - self.layout.window : end]
            for segment, hops in zip(self.segments, self.hops, strict=True)
            for end in (hops + 1) * self.layout.hop
        ]

    def thinned(self, most_windows: int) -> Self:
        """The same signal with at most this many wanted windows, evenly spread."""
        counts = np.cumsum([0, *map(len, self.hops)])
        stride = -(-int(counts[-1]) // most_windows)

        def thin(rows: Sequence[NDArray[np.int64]]) -> list[NDArray[np.int64]]:
            return [row[-before % stride :: stride] for row, before in zip(rows, counts, strict=False)]

        return dataclasses.replace(self, hops=thin(self.hops), labels=self.labels and thin(self.labels))

    def with_every_window(self) -> Self:
        """The same signal with all complete windows wanted, labelled or not."""
        first = -(-self.layout.window // self.layout.hop) - 1
        hops = [np.arange(first, len(segment) // self.layout.hop) for segment in self.segments]
        return dataclasses.replace(self, hops=hops, labels=None)

    def _workspace(self, row_values: int) -> Workspace:
        hop, window = self.layout.hop, self.layout.window
        longest = max(map(len, self.segments)) // hop
        hops = min(longest, batch_hops(hop, len(self.layout.channels), row_values))
        return Workspace(self.backend, hop, window, hops)

    def _launches(self, space: Workspace, build: Callable[[Array], Step]) -> Iterator[tuple[int, int, int]]:
        """Runs the program, and yields the segment, the first hop and the count of hops of each launch."""
        feeder = Feeder(space, len(self.layout.channels), build)
        for index, segment in enumerate(self.segments):
            feeder.restart()
            for first, count in feeder.run(segment):
                spool.release(segment)
                yield index, first, count


class Unread(NamedTuple):
    """A segment that is still in its recording."""

    blocks: Iterable[NDArray[Any]]
    samples: int
    route: Route


def admitted(unread: Sequence[Unread], remove_offset: bool) -> list[NDArray[np.float32]]:
    """The segments as the live path would admit them: picked, scaled, centred and finite."""
    if not unread:
        return []
    channels = len(unread[0].route.columns)
    space = Workspace(get_backend("cpu"), hop=1, window=1, max_hops=batch_hops(1, channels, 0))
    feeder = Feeder(space, channels, lambda source: in_order([]), remove_offset=remove_offset)
    segments = spool.empty_segments([each.samples for each in unread], channels)
    for segment, (blocks, _, route) in zip(segments, unread, strict=True):
        feeder.restart()
        feeder.route(route.columns, route.scales)
        launches = (launch for block in blocks for launch in feeder.run(block))
        _fill(segment, (feeder.ring[np.arange(at, at + count) & space.mask] for at, count in launches))
    return segments


def _fill(segment: NDArray[np.float32], pieces: Iterable[NDArray[np.float32]]) -> None:
    done = 0
    for piece in pieces:
        segment[done : done + len(piece)] = piece
        done += len(piece)
        spool.release(segment)
    assert done == len(segment)
