"""The parts of a check."""
