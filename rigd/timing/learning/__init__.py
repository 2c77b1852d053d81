"""Learns the rig once, from ordinary motion. docs/rig-model.md has the method."""
