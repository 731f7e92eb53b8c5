"""Labelled datasets."""
