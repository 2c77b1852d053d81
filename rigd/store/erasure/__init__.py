"""Erasing what rests on a withdrawn consent."""
