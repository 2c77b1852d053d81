"""An old name, until its caller has moved."""

from rigd.store.index.rows import amended

__all__ = ["amended"]
