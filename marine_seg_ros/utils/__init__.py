"""General helpers. They import only `errors` from the project."""
