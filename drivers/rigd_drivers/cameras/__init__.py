"""Physical cameras: RealSense, OAK, and anything that V4L2 captures from."""
