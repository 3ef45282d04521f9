"""Nothing resumes in mid-movement."""

import numpy as np
import pytest

from nervelane.pipelines import Pipeline, Policy
from nervelane.pipelines.simulation.emg import SimulatedEmg
from tests.support.models import acted, commands_in, grip


class Wearing:
    def __init__(self, backend="cpu"):
        self.arm, self.pipeline = SimulatedEmg(5), Pipeline(grip(), backend=backend)

    def does(self, *steps):
        return self.pipeline.push(acted(*steps, arm=self.arm))

    def with_a_fault(self, label, seconds):
        signal = acted((label, seconds), arm=self.arm)
        signal[:, 2] = np.nan
        return self.pipeline.push(signal)


def rearm(wearing):
    for armed in (False, True):
        wearing.pipeline.configure(Policy(), "rest", armed)


def sleep_and_wake(wearing):
    for asleep in (True, False):
        wearing.pipeline.set_switch(asleep)


def late_for(seconds):
    def interrupt(wearing):
        wearing.pipeline.expire(wearing.pipeline.received + round(1000 * seconds))
        wearing.does(("fist", seconds))

    return interrupt


LONG = {
    "a start": lambda wearing: wearing.pipeline.reset(),
    "an arming": rearm,
    "a wake": sleep_and_wake,
    "a dropout": lambda wearing: wearing.pipeline.interrupt(),
    "late samples": late_for(0.5),
    "a bad signal": lambda wearing: wearing.with_a_fault("fist", 0.6),
}
BRIEF = {
    "a lost packet": lambda wearing: wearing.pipeline.skip(20),
    "a late packet": late_for(0.15),
    "a glitch": lambda wearing: wearing.with_a_fault("fist", 0.1),
}


@pytest.mark.parametrize("cause", LONG)
def test_commands_wait_for_rest_after(backend, cause):
    wearing = Wearing(backend.name)
    assert wearing.does(("rest", 1), ("fist", 1))[-1].label == "fist"
    LONG[cause](wearing)
    waiting = wearing.does(("fist", 2), ("open", 1))
    assert commands_in(waiting) == []
    assert (waiting[-1].state, waiting[-1].reason) == ("warming_up", "awaiting_rest")
    assert wearing.does(("rest", 1), ("fist", 1))[-1].label == "fist"


@pytest.mark.parametrize("cause", BRIEF)
def test_a_grip_goes_on_after(cause):
    wearing = Wearing()
    wearing.does(("rest", 1), ("fist", 1))
    BRIEF[cause](wearing)
    assert {decision.label for decision in wearing.does(("fist", 1.5))[-20:]} == {"fist"}


def test_a_moment_between_two_gestures_is_not_rest():
    assert commands_in(Wearing().does(("fist", 1), ("rest", 0.15), ("open", 1))) == []
