"""Building, validating and running TensorRT engines."""
