"""Clock mapping, skew and lag. Nothing here does I/O or reads a clock."""
