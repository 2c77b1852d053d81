"""Finds that a wrist camera has turned on its mount. docs/knocks.md has the method."""
