"""Prints what the ROS 2 bridge publishes."""

import json

import rclpy
from std_msgs.msg import Float64MultiArray, String


def show(**fields):
    print(json.dumps(fields), flush=True)


def show_decision(text):
    message = json.loads(text.data)
    show(
        **{key: message[key] for key in ("state", "label", "reason", "mode")},
        controls=list(message["controls"].values()),
        event=message["fresh"] and message["event"] is not None,
        lost=message["lost_events"],
    )


rclpy.init()
node = rclpy.create_node("listener")
node.create_subscription(String, "/nervelane/decision", show_decision, 100)
node.create_subscription(String, "/nervelane/command", lambda text: show(command=text.data), 100)
node.create_subscription(String, "/nervelane/event", lambda text: show(gesture=text.data), 100)
node.create_subscription(
    Float64MultiArray, "/nervelane/joint_velocities", lambda values: show(joints=list(values.data)), 100
)
rclpy.spin(node)
