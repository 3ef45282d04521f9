"""A step is two launches, and an epoch is one graph. The host only shuffles, while the epoch before runs."""

import cupy
import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cuda import WARP, blocks, captured, ints, load_kernel
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.mlp import Options

_SLICES, _TILE = 8, 4
_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.999
_propagate, _descend = (load_kernel(__file__, name) for name in ("propagate", "descend"))


def fit(data: TrainingRows, classes: int | None, options: Options) -> list[NDArray[np.float32]]:
    """Both layers, each (units, inputs + 1) with the bias last."""
    random = np.random.RandomState(options.seed)
    run, order = _Run(data, classes, options, random), np.arange(len(data.rows), dtype=np.int32)
    starts, graph = np.arange(0, len(order), options.batch), None
    for epoch in range(options.epochs):
        order = order[random.permutation(len(order))]
        steps = epoch * len(starts) + np.arange(1, len(starts) + 1)
        rates = options.learning_rate * np.sqrt(1 - _SECOND_DECAY**steps) / (1 - _FIRST_DECAY**steps)
        shares = 1 / np.add.reduceat(data.weights[order], starts)
        run.order.set(order)
        run.plan.set(np.c_[rates, shares].astype(np.float32))
        if graph is None:
            graph = captured(run.epoch)
        else:
            graph.launch(cupy.cuda.get_current_stream())
    return [layer[0].get() for layer in run.layers]


class _Run:
    """The buffers of one fit, and the launches of one epoch."""

    def __init__(
        self, data: TrainingRows, classes: int | None, options: Options, random: np.random.RandomState
    ) -> None:
        (count, width), units, batch = data.rows.shape, options.units, options.batch
        answers = cupy.asarray(np.ascontiguousarray(data.answers, np.float32))
        if classes:
            labels = cupy.arange(1 if classes == 2 else 0, classes, dtype=np.float32)
            answers = (answers[:, None] == labels).astype(np.float32)
        outputs = answers.shape[1]
        self.layers = [_start(random, width, units), _start(random, units, outputs)]
        self.order, self.plan = cupy.empty(count, np.int32), cupy.empty((blocks(count, batch), 2), np.float32)
        work = [cupy.empty((batch, size), np.float32) for size in (units, units, outputs)]
        self._shared = (data.rows, self.order, *self.layers, *work, *ints(width, units, outputs))
        self._lesson = (answers, cupy.asarray(data.weights.astype(np.float32)), *ints(bool(classes)))
        self._batch = batch
        self._penalty = np.float32(options.penalty)
        self._warps = min(blocks(units, 4), WARP)
        tiles = [
            blocks(ins + 1, WARP) * blocks(outs, _TILE) for ins, outs in ((width, units), (units, outputs))
        ]
        self._tiles, self._first_tiles = sum(tiles), np.int32(tiles[0])

    def epoch(self) -> None:
        for step, start in enumerate(range(0, len(self.order), self._batch)):
            size = min(self._batch, len(self.order) - start)
            _propagate((size,), (WARP, self._warps), (*self._shared, *self._lesson, *ints(start)))
            place = (self._first_tiles, *ints(start, size, step))
            _descend((self._tiles,), (WARP, _SLICES), (*self._shared, self.plan, self._penalty, *place))


def _start(random: np.random.RandomState, inputs: int, units: int) -> Array:
    """(3, units, inputs + 1): Glorot's weights, and Adam's two moments."""
    bound = np.sqrt(6 / (inputs + units))
    layer = np.zeros((3, units, inputs + 1), np.float32)
    layer[0] = random.uniform(-bound, bound, (inputs + 1, units)).T
    return cupy.asarray(layer)
