"""Any input as a sequence of frames."""
