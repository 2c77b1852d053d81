"""What is known of a rig beforehand: its arms' models, their readings, and its calibration."""
