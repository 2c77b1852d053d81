"""Works out how each joint follows its command, and why when it does not."""
