"""One module for each family of commands. They import what they use when they run."""
