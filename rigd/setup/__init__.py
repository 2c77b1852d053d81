"""Creates a station, checks it, installs it as a service, and demonstrates it."""
