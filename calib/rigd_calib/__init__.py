"""Pictures and poses in, geometry out."""
