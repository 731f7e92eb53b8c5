"""The `marine-seg` commands that need PyTorch or a labelled dataset."""
