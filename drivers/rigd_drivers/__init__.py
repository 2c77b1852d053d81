"""Devices in, samples out."""
