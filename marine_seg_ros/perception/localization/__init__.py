"""Pixel coordinates to metres."""
