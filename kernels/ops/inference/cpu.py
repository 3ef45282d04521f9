import time

import numpy as np

from nervelane.kernels.backends import Array
from nervelane.kernels.backends.cpu import compiled
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.inference import LEAST_PROBABILITY, ROUNDING, Form, Running, Source, runtime
from nervelane.kernels.ops.inference.ports import Ports

_KEPT, _LOG_ODDS = int(Form.KEPT), int(Form.LOG_ODDS)


@compiled("void(f4[:, ::1], i8[::1], f4[::1], f4[::1], i8[::1], UniTuple(i8, 7), i8)")
def _load(
    source: Array, cursor: Array, window: Array, state: Array, clock: Array, sizes: Array, index: int
) -> None:
    hop, mask, samples, channel_stride, sample_stride, clock_hop, clock_window = sizes
    first = cursor[0] + (index + 1) * hop - samples
    for sample in range(samples):
        for channel in range(source.shape[1]):
            window[channel * channel_stride + sample * sample_stride] = source[
                (first + sample) & mask, channel
            ]
    if clock[0] + index * clock_hop < clock_window:
        for place in range(len(state)):
            state[place] = 0


@compiled("void(f4[::1], f4[::1], f4[::1], f4[::1], f4[:, ::1], i8, i8, i8)")
def _store(
    scores: Array,
    embedding: Array,
    next_state: Array,
    state: Array,
    rows: Array,
    count: int,
    form: int,
    index: int,
) -> None:
    is_sound = True
    for value in next_state:
        is_sound &= np.isfinite(value)
    for place in range(len(state)):
        state[place] = next_state[place] if is_sound else 0
    for place in range(rows.shape[1]):
        value = scores[place] if place < count else embedding[place - count]
        if place < count and form != _KEPT:
            against = max(1.0 - value, LEAST_PROBABILITY) if form == _LOG_ODDS else 1.0
            is_probability = -ROUNDING <= value <= 1 + ROUNDING
            value = np.log(max(value, LEAST_PROBABILITY) / against) if is_probability else np.nan
        rows[index, place] = value if is_sound else np.nan


def bind(space: Workspace, ports: Ports, form: Form, source: Source, rows: Array) -> Running:
    session = runtime.open_session(ports.network.graph)
    binding = ports.binding(session, "cpu", 0, lambda array: array.ctypes.data)
    strides = (ports.channel_stride, ports.sample_stride)
    sizes = (source.hop, source.mask, ports.samples, *strides, space.hop, space.window)
    loading = (source.values, source.cursor, ports.window, ports.state, space.cursor, sizes)
    storing = (
        ports.scores,
        ports.embedding,
        ports.next_state,
        ports.state,
        rows,
        ports.network.scores[1],
        int(form),
    )

    def run() -> None:
        try:
            session.run_with_iobinding(binding)
        except RuntimeError:  # Such as an index that the signal has put out of range.
            ports.next_state[0] = np.nan

    def step(hops: int) -> None:
        for index in range(hops):
            _load(*loading, index)
            ports.next_state[0] = 0
            run()
            _store(*storing, index)

    def seconds() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return Running(step, seconds, False)
