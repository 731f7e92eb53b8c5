"""Other nodes, which drive or observe the segmentation node."""
