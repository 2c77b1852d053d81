"""One episode's file: the journals that it comes from, its writer and its reader."""
