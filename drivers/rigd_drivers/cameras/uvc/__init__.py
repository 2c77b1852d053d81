"""Webcams and capture cards, through V4L2."""
