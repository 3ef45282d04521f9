"""Drives a hand from a pipeline. This one only prints what it would do: put your motor calls in `drive`.

Start `nervelane demo`, then run `python examples/hand_controller.py demo`.
"""

import argparse
import contextlib
import os

from nervelane.service.client import Message, decisions

# The direction of the grip and the wrist. Any other label, the safe one included, stops both where they are.
MOVES = {"fist": (1.0, 0.0), "open": (-1.0, 0.0), "flexion": (0.0, 1.0), "extension": (0.0, -1.0)}
JOINTS = ("grip", "wrist")
STOP = (0.0, 0.0)


def velocities(message: Message) -> tuple[float, ...]:
    """A classifier gives a gesture and its speed. A regression gives each joint's velocity."""
    if not message.active:
        return STOP
    if message.label in MOVES:
        speed = message.controls.get("speed", 1.0) or 0.0
        return tuple(speed * direction + 0.0 for direction in MOVES[message.label])
    return tuple(message.controls.get(joint) or 0.0 for joint in JOINTS)


def drive(grip: float, wrist: float, why: str) -> None:
    print(f"grip {grip:+.2f} wrist {wrist:+.2f} ({why})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline")
    parser.add_argument("--url", default="http://127.0.0.1:8750")
    arguments = parser.parse_args()
    current = None
    try:
        # The loop never waits long: when the link is late or down, the client yields safe messages itself.
        for message in decisions(arguments.pipeline, arguments.url, token=os.environ.get("NERVELANE_TOKEN")):
            move = (*velocities(message), message.reason or message.state)
            if move != current:
                current = move
                drive(*move)
    finally:
        drive(*STOP, "the controller has ended")


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
