"""Drift and jumps of the vehicle's pose."""
