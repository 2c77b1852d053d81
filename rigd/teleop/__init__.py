"""Drives a follower arm from a leader, in a process of its own."""
