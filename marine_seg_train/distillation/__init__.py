"""Learning from teacher models."""
