"""Dynamixel and Feetech servo buses."""
