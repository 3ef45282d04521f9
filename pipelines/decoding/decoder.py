"""A model on a back end: its buffers, its state, and the program that runs one hop."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels import vote
from nervelane.kernels.backend import Array, Backend, Step, in_order
from nervelane.kernels.feeder import Feeder
from nervelane.kernels.quality import MAINS_HZ
from nervelane.kernels.workspace import Workspace, batch_hops
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.decoding.quality import QualityCheck
from nervelane.pipelines.models.model import QUALITY_KEY, Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.stages.base import SignalStage

_MAINS_WANDER_HZ = 0.2
_MOST_SETTLE_S = 5.0


class Decoder:
    """Turns samples into class probabilities.

    A live decoder runs one captured graph for each hop, and any other runs many hops in a launch.
    Both use the same kernels and give the same bits.
    """

    def __init__(self, model: Model, backend: Backend, *, live: bool) -> None:
        self.model = model
        layout, channels = model.layout, len(model.channels)
        self.hop, self.window = layout.hop, layout.window
        # A covariance in float64 takes four times the memory of the features that it becomes.
        hops = 1 if live else batch_hops(layout.hop, channels, 5 * model.width)
        self.space = Workspace(backend, layout.hop, layout.window, hops)
        self.features = self.space.rows(model.width)
        self.probabilities, self._pinned_probabilities = backend.shared(
            (hops, len(model.classes)), np.float32
        )
        self.probability_rows = [row.data for row in self.probabilities]
        """The same, to be read without a call into NumPy."""
        gains = [max(self._gain(hz + side * _MAINS_WANDER_HZ) for side in (-1, 1)) for hz in MAINS_HZ]
        self.quality = QualityCheck(self.space, layout, model.learned[QUALITY_KEY]["limits"], gains)
        remove_offset = recipes.blocks_offset(model.recipe)
        self.feeder = Feeder(self.space, channels, self._build, remove_offset=remove_offset, live=live)
        self.route(Route(np.arange(channels), np.ones(channels), channels))

        # With the offset removed, a start is no larger than the signal. With it, it can be thousands of times
        # so.
        decays = 3 if remove_offset else 12
        memory = max(
            sum(s.memory_samples(model.learned[key]) for key, s in chain) for chain in self._chains()
        )
        self.settle = math.ceil(min(decays * memory, _MOST_SETTLE_S * layout.rate_hz))
        """The samples that the filters need to forget a start or a fault."""

    def route(self, route: Route) -> None:
        """Take the model's channels from a source that has others, or another order or unit."""
        self.feeder.route(route.columns, route.scales)
        self.routing = route
        self.source_channels = route.source_channels
        """How many columns a chunk must have. The kernels don't check their indices."""

    def decode(self, blocks: Iterable[NDArray[Any]]) -> NDArray[np.float32]:
        """(hops, classes) for one continuous signal. The first rows are of windows that aren't yet full."""
        self.feeder.restart()
        rows = [self.probabilities[:count].copy() for b in blocks for _, count in self.feeder.run(b)]
        return np.concatenate([self.probabilities[:0], *rows])

    def _build(self, raw: Array) -> Step:
        model, space, backend = self.model, self.space, self.space.backend
        shared_steps, cleaned = self._bind_signal(recipes.trunk(model.recipe), raw)
        branches, column = [], 0
        for path in recipes.paths(model.recipe):
            steps, signal = self._bind_signal(path.signal, cleaned)
            for key, stage in path.features:
                steps.append(
                    stage.bind(space, model.layout, model.learned[key], signal, self.features, column)
                )
                column += stage.width(model.layout)
            branches.append(in_order(steps))

        members = recipes.members(model.recipe)
        scores = backend.zeros((len(members), *self.probabilities.shape), np.float32)
        classifiers = [
            member.bind(backend, model.learned[key], self.features, scores[index])
            for index, (key, member) in enumerate(members)
        ]
        weights = [member.weight for _, member in members]
        soft_vote = vote.bind(backend, weights, scores, self._pinned_probabilities)
        decode = in_order([*shared_steps, backend.together(branches), *classifiers, soft_vote])
        return backend.together([decode, self.quality.bind(raw)])

    def _bind_signal(self, stages: list[tuple[str, SignalStage]], signal: Array) -> tuple[list[Step], Array]:
        steps = []
        for key, stage in stages:
            source, signal = signal, self.space.ring(len(self.model.channels))
            steps.append(stage.bind(self.space, self.model.layout, self.model.learned[key], source, signal))
        return steps, signal

    def _chains(self) -> list[list[tuple[str, SignalStage]]]:
        return [recipes.trunk(self.model.recipe) + path.signal for path in recipes.paths(self.model.recipe)]

    def _gain(self, frequency_hz: float) -> float:
        learned, rate_hz = self.model.learned, self.model.rate_hz
        return max(
            math.prod(stage.gain(learned[key], frequency_hz, rate_hz) for key, stage in chain)
            for chain in self._chains()
        )
