"""A Nervelane pipeline as a ROS 2 node."""
