"""The parts of a worker, which turn a device's samples into stamped and journalled rows."""
