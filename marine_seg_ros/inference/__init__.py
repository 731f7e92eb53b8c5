"""The model file and the runtimes that run it."""
