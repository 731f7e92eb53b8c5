"""Offline training: networks, losses, the trainer and export."""
