"""Running a source through the pipeline, scoring it and reporting."""
