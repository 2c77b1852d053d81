"""A table of a store's episodes. All of it can be rebuilt from their files and logs."""
