"""Journals, episode files, labels and the store that holds them."""
