"""The checks that decide whether an episode is saved. Only `plugin_*` modules do I/O."""
