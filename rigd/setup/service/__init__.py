"""Keeps a station running, as systemd services, or as processes beside the daemon."""
