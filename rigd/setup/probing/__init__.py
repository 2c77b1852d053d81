"""Runs every device of a station at once, as the daemon would, without recording."""
