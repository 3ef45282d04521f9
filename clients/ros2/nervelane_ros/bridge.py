"""Publishes a pipeline's commands and joint velocities. docs/controllers.md has its topics and parameters."""

import contextlib
import dataclasses
import json
import os
import signal
import sys

import rclpy
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Float64MultiArray, String

from nervelane.service.client import Message, decisions

_LIFESPAN = Duration(seconds=0.25)
"""A command that waits this long on its way to a subscriber is dropped."""
_LAST_STOP = Duration(seconds=1)


class Bridge(Node):
    """Every message, the client's own safe ones included, is published at once."""

    def __init__(self) -> None:
        super().__init__("nervelane", automatically_declare_parameters_from_overrides=True)
        self.url: str = self._setting("url") or "http://127.0.0.1:8750"
        self.pipeline: str = self._setting("pipeline") or "hand"
        self._joints: list[str] = self._setting("joints") or []
        self._moves, self._gains = self._table("moves"), self._table("controls")
        newest = QoSProfile(depth=1, lifespan=_LIFESPAN)
        self._command = self.create_publisher(String, "~/command", newest)
        self._velocities = self.create_publisher(Float64MultiArray, "~/joint_velocities", newest)
        self._event = self.create_publisher(String, "~/event", QoSProfile(depth=100, lifespan=_LIFESPAN))
        self._decision = self.create_publisher(String, "~/decision", 100)

    def publish(self, message: Message) -> None:
        """The velocities go first, since they move things."""
        self._velocities.publish(Float64MultiArray(data=self._joint_velocities(message)))
        self._command.publish(String(data=message.label if message.active else ""))
        if message.is_event and message.active:
            self._event.publish(String(data=message.label))
        self._decision.publish(String(data=json.dumps(dataclasses.asdict(message))))

    def stop(self) -> None:
        """Publish a last stop, and wait until the subscribers have it."""
        self.publish(Message(state="no_link", label=""))
        self._velocities.wait_for_all_acked(_LAST_STOP)

    def _joint_velocities(self, message: Message) -> list[float]:
        parts = []
        if message.active:
            parts = [(gains, message.controls.get(name)) for name, gains in self._gains.items()]
            if message.label in self._moves:
                parts.append((self._moves[message.label], message.controls.get("speed", 1.0)))
        return [sum((row[n] * (value or 0.0) for row, value in parts), 0.0) for n in range(len(self._joints))]

    def _setting(self, name: str):
        return self.get_parameter(name).value if self.has_parameter(name) else None

    def _table(self, prefix: str) -> dict[str, list[float]]:
        table = {name: each.value for name, each in self.get_parameters_by_prefix(prefix).items()}
        for name, row in table.items():
            if isinstance(row, (str, int, float)) or len(row) != len(self._joints):
                sys.exit(f"{prefix}.{name} must list a number for each of the {len(self._joints)} joints.")
        return {name: [float(value) for value in row] for name, row in table.items()}


def main() -> None:
    """Until SIGINT or SIGTERM."""
    # ROS's own handlers would shut the publishers down before the last stop.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    bridge = Bridge()
    try:
        with contextlib.suppress(KeyboardInterrupt):
            for message in decisions(bridge.pipeline, bridge.url, token=os.environ.get("NERVELANE_TOKEN")):
                bridge.publish(message)
                rclpy.spin_once(bridge, timeout_sec=0)
    finally:
        bridge.stop()
        rclpy.shutdown()


if __name__ == "__main__":
    main()
