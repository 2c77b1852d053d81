"""What joins stations to a shared destination: offloads, withdrawals, heartbeats and metrics."""
