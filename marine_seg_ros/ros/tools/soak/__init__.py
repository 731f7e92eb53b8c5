"""A long run of the real node under the faults of a dive."""
