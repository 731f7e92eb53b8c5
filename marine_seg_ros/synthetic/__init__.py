"""The rendered dive."""
