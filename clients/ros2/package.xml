<?xml version="1.0"?>
<package format="3">
  <name>nervelane_ros</name>
  <version>0.1.0</version>
  <description>Publishes a Nervelane pipeline's commands and joint velocities, and stops on expiry.</description>
  <maintainer email="nervelane@example.invalid">The Nervelane project</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
