"""From saved episodes to the formats that trainers load."""
