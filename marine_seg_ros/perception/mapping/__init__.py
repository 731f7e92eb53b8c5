"""Animals in the fixed frame."""
