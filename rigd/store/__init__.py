"""A store in a folder or a bucket: filing, logs, each episode's state, the index and snapshots."""
