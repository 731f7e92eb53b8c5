"""Transformations of ONNX graphs. Each modifies its argument in place."""
