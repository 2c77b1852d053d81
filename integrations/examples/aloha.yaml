# Stock ALOHA, for `python3 rigd_ros.py aloha.yaml`. The grippers' ends are those of its
# constants.py: change them here if you changed them there.
left_leader:
  role: leader
  arm: left
  names: &joints [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate, gripper]
  grippers: &leader_gripper {gripper: {open: 0.3083, closed: -0.6842}}
  topics:
    - topic: /master_left/joint_states
left_state:
  role: state
  arm: left
  names: *joints
  grippers: &follower_gripper {gripper: {open: 1.4910, closed: -0.6213}}
  topics:
    - topic: /puppet_left/joint_states
left_command:
  role: command
  arm: left
  names: *joints
  grippers: *follower_gripper
  topics:
    - topic: /puppet_left/commands/joint_group
      type: interbotix_xs_msgs/JointGroupCommand
      names: &arm [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate]
    - topic: /puppet_left/commands/joint_single
      type: interbotix_xs_msgs/JointSingleCommand
right_leader:
  role: leader
  arm: right
  names: *joints
  grippers: *leader_gripper
  topics:
    - topic: /master_right/joint_states
right_state:
  role: state
  arm: right
  names: *joints
  grippers: *follower_gripper
  topics:
    - topic: /puppet_right/joint_states
right_command:
  role: command
  arm: right
  names: *joints
  grippers: *follower_gripper
  topics:
    - topic: /puppet_right/commands/joint_group
      type: interbotix_xs_msgs/JointGroupCommand
      names: *arm
    - topic: /puppet_right/commands/joint_single
      type: interbotix_xs_msgs/JointSingleCommand
