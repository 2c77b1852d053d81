"""The parts of a geometry check: fixed cameras, arms, backgrounds and swapped cables."""
