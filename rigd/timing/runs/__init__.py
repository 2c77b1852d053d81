"""One camera over many takes: where its latency was steady, where it slipped, and what to do."""
