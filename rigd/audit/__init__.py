"""Runs the live estimator and gates on recorded data, ours or another recorder's."""
