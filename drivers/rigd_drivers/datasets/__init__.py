"""Reads other recorders' datasets: LeRobot v2.0, v2.1 and v3.0, and ALOHA HDF5."""


class DatasetError(Exception):
    """The dataset, or one episode of it, cannot be read. The message names the cause."""


class ColumnError(DatasetError):
    """A column is not where we looked, or where the user said. The user can say where it is."""
