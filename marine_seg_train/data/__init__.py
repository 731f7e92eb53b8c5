"""Labelled files to training batches."""
