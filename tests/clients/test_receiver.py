"""The C receiver on a clock of the test's own."""

import contextlib
import json
import random
import subprocess

import pytest

from nervelane.service.outputs import frame
from tests.clients.scripted import SerialScript
from tests.support.controllers import Printer, build, terminal


@pytest.fixture(scope="module")
def hear(tmp_path_factory):
    program = build(tmp_path_factory.mktemp("receiver"))

    def run(arrivals):
        """The command after each of these (milliseconds, bytes)."""
        text = "".join(f"{round(ms) % 2**32} {content.hex()}\n" for ms, content in arrivals)
        done = subprocess.run([program, "lines"], input=text, capture_output=True, text=True, check=True)
        return [line for line in map(json.loads, done.stdout.splitlines()) if not line["event"]]

    return run


def sent(ms, label="fist", **fields):
    message = {
        "state": "active",
        "label": label,
        "controls": {"speed": 0.5},
        "fresh": True,
        "valid_for_ms": 250,
    }
    return frame.encode(message | {"sent_at": (ms + 0.5) / 1000} | fields, session=7)


def settled(start_ms=0):
    return [(start_ms + ms, sent(ms)) for ms in (0, 50, 100)]


def test_the_bytes_of_a_frame():
    content = bytes.fromhex("01 07 e8030000 fa00 0000 00 01 0000003f") + b"active\0fist\0\0\0\0"
    remainder = 0xFFFF
    for bit in "".join(f"{byte:08b}" for byte in content):
        remainder = (remainder << 1 & 0xFFFF) ^ (0x1021 if remainder >> 15 != int(bit) else 0)
    stuffed, found = sent(1000), []
    rest = stuffed[1:-1]
    assert stuffed[0] == stuffed[-1] == 0 and 0 not in rest
    while rest:
        found, rest = [*found, rest[1 : rest[0]]], rest[rest[0] :]
    assert b"\0".join(found) == content + remainder.to_bytes(2, "big")


@pytest.mark.parametrize("start_ms", [0, 2**32 - 200])
def test_a_command_ends_to_the_millisecond_and_counts_its_time_on_the_way(hear, start_ms):
    arrivals = [*settled(start_ms), (start_ms + 349, b""), (start_ms + 350, b"")]
    # It comes 100 ms late, of which a 64th of the time since is put down to the clocks.
    arrivals += [(start_ms + 500, sent(400)), (start_ms + 655, b""), (start_ms + 657, b"")]
    assert [line["label"] for line in hear(arrivals)] == ["", "", "fist", "fist", "", "fist", "fist", ""]


def test_what_waited_in_a_buffer_before_the_start_is_no_command(hear):
    backlog = [(3 * n, sent(50 * n, "stale")) for n in range(100)]
    labels = [
        line["label"] for line in hear(backlog + [(300 + 50 * n, sent(5000 + 50 * n)) for n in range(4)])
    ]
    assert labels == [""] * 102 + ["fist"] * 2


@pytest.mark.parametrize("speed", [0.992, 1.008])
def test_a_board_whose_clock_is_off_keeps_following(hear, speed):
    assert {line["label"] for line in hear([(70 * n * speed, sent(70 * n)) for n in range(2000)])[2:]} == {
        "fist"
    }


def test_no_damage_makes_a_command_and_the_next_frame_is_heard(hear):
    good, rng = sent(100, "open"), random.Random(0)
    damaged = [
        (int.from_bytes(good[1:-1]) ^ 1 << bit).to_bytes(len(good) - 2) for bit in range(8 * len(good) - 16)
    ]
    damaged += [good[:length] for length in range(len(good) - 1)] + [
        rng.randbytes(n) for n in range(0, 900, 3)
    ]
    damaged += [b"\xff" * 600]
    arrivals = [(100, each) for bad in damaged for each in (sent(100), bad + b"\0", sent(100, "tap"))]
    assert [line["label"] for line in hear(settled() + arrivals)[3:]] == ["fist", "fist", "tap"] * len(
        damaged
    )


def test_the_largest_frame(hear):
    controls = {str(n): n / 4 for n in range(16)}
    about = {"controls": controls, "mode": "m" * 30, "event": {"marker": "row 1"}, "fresh": False}
    line = hear([*settled(), (100, sent(100, "x" * 36, **about))])[-1]
    assert (line["label"], line["about"], line["controls"]) == ("x" * 36, "row 1", list(controls.values()))
    with pytest.raises(ValueError, match="161 bytes"):
        sent(100, "x" * 37, **about)


def test_a_message_that_does_not_fit_is_sent_as_a_stop(tmp_path):
    with (
        terminal(tmp_path / "port") as board,
        Printer(build(tmp_path), stdin=board) as program,
        contextlib.closing(SerialScript(tmp_path / "port")) as script,
    ):
        script.restart(0)
        script.send({"state": "active", "label": "x" * 200})
        program.wait(state="rejected", label="", since=0)
        assert "a frame holds 160" in script.output.problem
