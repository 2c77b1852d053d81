"""Learns play, friction, flex and readout once, for a camera that has no rigid model."""
