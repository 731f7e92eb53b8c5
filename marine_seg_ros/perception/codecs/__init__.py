"""Conversions between pixel arrays and raw, compressed and video data."""
