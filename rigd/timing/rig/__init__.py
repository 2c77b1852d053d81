"""Learns the rig once, and times pictures against it. docs/rig-model.md has the method."""
