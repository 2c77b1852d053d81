"""Lenses, and the bundle adjustment of cameras and board poses."""
