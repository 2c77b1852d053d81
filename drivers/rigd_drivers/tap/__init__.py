"""Receives what the user's own loop publishes. docs/tap.md specifies the protocol."""
