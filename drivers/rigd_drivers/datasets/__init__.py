"""Reads other recorders' datasets. `episode.py` has the interface that every reader offers."""


class DatasetError(Exception):
    """The dataset, or one episode of it, cannot be read. The message names the cause."""


class OptionError(DatasetError):
    """A column or a camera was not found. The user can say with an option which it is."""
