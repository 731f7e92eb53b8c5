"""Network output to instance masks and scores."""
