"""Record and Shift check: the console's views of a running daemon."""
