"""Pedals, hotkeys and switches, read with no display or terminal."""
