"""Finds a camera's pose and lens from nothing, near enough for the bundle to converge."""
