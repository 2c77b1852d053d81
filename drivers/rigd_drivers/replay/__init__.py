"""Plays a recorded dataset as live devices, in a loop."""
