"""Publishes to rigd."""
