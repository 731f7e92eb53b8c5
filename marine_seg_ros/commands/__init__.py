"""One module for each `marine-seg` command, with `add_arguments` and `run`."""
