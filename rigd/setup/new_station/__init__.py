"""`rigd init`: writes a station file from the devices found."""
