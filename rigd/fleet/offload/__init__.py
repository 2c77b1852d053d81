"""Copying a store to a bucket or a mounted folder."""
