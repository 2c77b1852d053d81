"""A ROS 2 node with the topics of a ros2_control arm, whose joint states come in any order."""

import itertools
import time

import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

rclpy.init()
node = rclpy.create_node("arm")
states = node.create_publisher(JointState, "/joint_states", qos_profile_sensor_data)
commands = node.create_publisher(Float64MultiArray, "/position_controller/commands", 10)
for turn in itertools.count():
    state = JointState(name=["elbow", "base"], position=[turn + 0.5, float(turn)])
    state.header.stamp = node.get_clock().now().to_msg()
    time.sleep(0.02)
    states.publish(state)
    commands.publish(Float64MultiArray(data=[float(turn), turn + 0.5]))
