"""A visit is one track of an animal: its position, and its match to earlier visits."""
