"""The web console: a client of the daemon and a reader of the store, in its own process."""
