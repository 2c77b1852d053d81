"""Task cards: reading them, dealing their takes, and counting what was saved."""
