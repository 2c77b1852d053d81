"""Records robot demonstrations, and saves only those that pass its gates."""
