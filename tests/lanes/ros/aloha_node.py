"""A ROS 1 node with the topics of stock ALOHA. A joint's value is its number plus the turn's."""

import itertools

import rospy
from interbotix_xs_msgs.msg import JointGroupCommand, JointSingleCommand
from sensor_msgs.msg import JointState

ARM = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate"]
NAMES = [*ARM, "gripper", "left_finger", "right_finger"]

rospy.init_node("aloha")
publishers = [
    [
        rospy.Publisher(topic, kind, queue_size=100)
        for topic, kind in (
            (f"/master_{side}/joint_states", JointState),
            (f"/puppet_{side}/joint_states", JointState),
            (f"/puppet_{side}/commands/joint_group", JointGroupCommand),
            (f"/puppet_{side}/commands/joint_single", JointSingleCommand),
        )
    ]
    for side in ("left", "right")
]
for turn in itertools.takewhile(lambda _: not rospy.is_shutdown(), itertools.count()):
    values = [turn + joint / 8 for joint in range(len(NAMES))]
    state = JointState(name=NAMES, position=values, effort=[-value for value in values])
    state.header.stamp = rospy.Time.now()
    rospy.sleep(0.02)  # Between the read and its message, which the stamp must undo.
    for leader, follower, group, single in publishers:
        leader.publish(state)
        follower.publish(state)
        group.publish(JointGroupCommand(name="arm", cmd=values[:6]))
        single.publish(JointSingleCommand(name="gripper", cmd=values[6]))
