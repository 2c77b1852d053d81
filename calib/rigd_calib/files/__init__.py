"""What is read from disk and written to it: sweeps, boards and other tools' calibrations."""
