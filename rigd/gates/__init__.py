"""The checks that decide whether an episode is saved. Nothing here does I/O."""
