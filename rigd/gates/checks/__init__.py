"""The gates themselves, by subject. A module ends with its gates' records."""
