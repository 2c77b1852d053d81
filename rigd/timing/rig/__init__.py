"""A learned rig, and how pictures are timed against it. docs/rig-model.md has the method."""
