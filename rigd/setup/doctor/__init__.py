"""`rigd doctor`: checks the machine and every device together, and names each fix."""
