"""The gates themselves, by subject. Each is a function from a take to its findings."""
