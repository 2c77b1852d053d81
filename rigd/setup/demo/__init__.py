"""An unattended shift on the real daemon, told as it goes."""
