"""The simulated amplifier that follows cues, on a thread of the test."""

import contextlib
import threading

import pylsl

from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.simulation.wearer import Wearer
from tests.support.processes import wait_for


@contextlib.contextmanager
def wearing(stream, channels=None, amplifier=None):
    """The stream ends with the block, or once the wearer's `stop` is set."""
    arm = amplifier or SimulatedEmg(seed=3)
    arm.channels = channels or arm.channels
    wearer = Wearer(arm, stream)
    thread = threading.Thread(target=wearer.play, daemon=True)
    thread.start()
    try:
        yield wearer
    finally:
        wearer.stop.set()
        thread.join()


def catch_attention(service, pipeline, wearer):
    """Wait until the wearer has found the cues, so that a busy machine makes it miss none."""
    wait_for(lambda: service.status(pipeline)["has_signal"], "the signal")
    service.call("POST", f"/v1/pipelines/{pipeline}/cue", json={"label": "attention", "seconds": 60})
    wait_for(lambda: wearer.doing(pylsl.local_clock())[1] == "attention", "the wearer to follow a cue")
