"""Bridges on boards that are scripted, so that no test waits for a clock."""

import contextlib
import itertools

import numpy as np
import pytest

from nervelane.pipelines.bridges import bridge, serial_board
from nervelane.pipelines.bridges.board import Chunk, Layout, LinkError
from nervelane.pipelines.bridges.brainflow_board import BrainFlowBoard, boards
from nervelane.pipelines.bridges.losses import Losses
from nervelane.pipelines.bridges.settings import BrainFlowBridge, SerialBridge
from nervelane.pipelines.common.errors import StreamError

NOISE = np.random.default_rng(0).integers(300, 700, (5000, 2))
GANGLION = np.tile([0, *np.repeat(np.arange(101, 201), 2)], 5)


@pytest.mark.parametrize(
    ("counter", "missing", "lost"),
    [
        (np.arange(1000) % 256, [400], {400: 1}),
        (np.arange(1000) % 256, range(500, 520), {500: 20}),
        (np.arange(1000) * 2 % 256, range(300, 303), {300: 3}),
        (np.arange(1200) // 12, range(600, 624), {600: 24}),
        (GANGLION, [503, 504], {503: 2}),
        (np.arange(1000) % 100, [], {}),
        (np.concatenate([np.arange(70_000, 70_500), np.arange(3, 500)]), [], {}),  # The board has restarted.
        (np.zeros(1000), [400], {}),
    ],
)
def test_losses(counter, missing, lost):
    losses, counter = Losses(200), np.delete(counter, list(missing)).astype(float)
    found = [(at, losses.before(counter[at : at + 7])) for at in range(0, len(counter), 7)]
    assert {at + place: count for at, each in found for place, count in each.items()} == lost


@pytest.fixture
def listen(monkeypatch):
    def run(form, rate_hz=500, before="", **settings):
        """The chunks of a board that prints `form` ten times in each read, some of them late."""
        clock, reads = [0.0], itertools.count()

        class Port:
            in_waiting = 1

            def read(self, _):
                turn = next(reads)
                clock[0] = max(clock[0], (turn + 1) * 10 / rate_hz + 0.015 * (turn % 7 == 0))
                lines = (
                    form.format(n=n % 256, us=2000 * n, a=NOISE[n, 0], b=NOISE[n, 1])
                    for n in range(10 * turn, 10 * turn + 10)
                )
                return (before * (turn == 0) + "".join(lines)).encode()

        monkeypatch.setattr(serial_board, "open_port", lambda *_, **__: contextlib.nullcontext(Port()))
        monkeypatch.setattr(
            serial_board, "time", type("Time", (), {"monotonic": lambda: clock[0], "sleep": float})
        )
        board = serial_board.SerialBoard(SerialBridge(kind="serial", port="COM3", **settings))
        return next(chunk for chunk in itertools.islice(board.chunks(), 400) if chunk.layout)

    return run


@pytest.mark.parametrize(
    ("form", "options", "labels", "unit"),
    [
        ("{a},{b}\r\n", {"before": "12\r\n"}, ("ch1", "ch2"), "counts"),
        ("{a} {b}\n", {"before": "Ready\nflexor extensor\n"}, ("flexor", "extensor"), "counts"),
        ("flexor_mV:{a}\textensor_mV:{b}\n", {}, ("flexor", "extensor"), "mV"),
        ("{n},{us},{a},{b}\r", {}, ("ch1", "ch2"), "counts"),
        ("{n};{a};{b}\n", {"labels": "counter,x,y", "unit": "4.88uV"}, ("x", "y"), "4.88uV"),
    ],
)
def test_what_lines_hold_and_their_rate_are_learned(listen, form, options, labels, unit):
    chunk = listen(form, **options)
    assert chunk.layout == Layout(labels, ("ExG", "ExG"), (unit, unit), 500)
    assert any(np.array_equal(chunk.samples, NOISE[at : at + 10]) for at in range(0, 2000, 10))
    assert (chunk.counter is not None) == ("{n}" in form)


@pytest.mark.parametrize(
    ("form", "options", "problem"),
    [
        ("{a}\n", {"rate_hz": 870}, "about 870 lines a second"),
        ("\xf8x\x80{a}\n", {}, "not numbers.*115200 baud"),
        ("{a},{b}\n", {"labels": "x"}, "2 numbers, but labels has 1"),
    ],
)
def test_what_makes_no_sense_is_named(listen, form, options, problem):
    with pytest.raises(LinkError, match=problem):
        listen(form, **options)


def test_short_losses_are_filled_long_ones_are_gaps_and_the_outlet_outlasts_the_link(monkeypatch):
    layout, pushed, outlets, told = Layout(("a",), ("ExG",), ("counts",), 100), [], [], []

    class Board:
        def chunks(self):
            if told and told[-1].problem:
                yield Chunk(layout, np.ones((1, 1)), damaged=1)
                running.stop.set()
            for counter in (np.arange(200.0), np.array([200.0, 203, 204, 230])):
                yield Chunk(layout, counter[:, None], counter)
            raise LinkError("Unplugged.")

        def push_chunk(self, samples, stamps):
            pushed.append((samples[:, 0], np.array(stamps)))

    monkeypatch.setattr(bridge, "open_outlet", lambda *_, **__: outlets.append(Board()) or outlets[0])
    monkeypatch.setattr(bridge, "_RETRY_S", 0)
    (running := bridge.Bridge(Board(), "arm", told.append)).run()
    values, stamps = pushed[1]
    np.testing.assert_array_equal(values, [200, np.nan, np.nan, 203, 204, 230])
    np.testing.assert_allclose(stamps - stamps[0], [0, 0.01, 0.02, 0.03, 0.04, 0.3], atol=1e-6)
    np.testing.assert_array_equal(pushed[2][0], [np.nan, 1])
    last = told[-1]
    assert (len(outlets), last.state, last.lost_samples, last.damaged_lines, last.reconnects) == (
        1,
        "streaming",
        28,
        1,
        1,
    )


def test_brainflows_boards_by_any_spelling():
    assert (boards()["cyton-daisy"], boards()["synthetic"], min(boards().values())) == (2, -1, -1)
    assert BrainFlowBridge(kind="brainflow", board="CYTON_DAISY_BOARD").board == "cyton-daisy"
    with pytest.raises(StreamError, match=r'no board "cytn".*cyton'):
        BrainFlowBoard(BrainFlowBridge(kind="brainflow", board="cytn"))


def test_a_brainflow_board_that_is_away_is_tried_again(tmp_path):
    board = BrainFlowBoard(BrainFlowBridge(kind="brainflow", board="cyton", port=str(tmp_path / "absent")))
    for _ in range(2):
        with pytest.raises(LinkError, match="UNABLE_TO_OPEN_PORT"):
            next(board.chunks())
