"""One plugin of each kind: a driver, a gate, a reader and an exporter."""
