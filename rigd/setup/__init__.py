"""Setting a station up, and finding what ails it."""
