"""Reads and writes files: sweeps, printable boards and other tools' calibrations."""
