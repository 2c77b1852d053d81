"""A simulated station, whose world is a pure function of seed, time and events."""
