"""Record and Shift check: what the running daemon says, and what it is told."""
