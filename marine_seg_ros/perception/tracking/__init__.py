"""Track ids across frames."""
