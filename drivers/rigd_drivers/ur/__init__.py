"""Universal Robots, read over RTDE. Nothing here can move the arm."""
