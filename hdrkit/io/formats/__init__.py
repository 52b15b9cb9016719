"""One module for each file format: where it keeps its samples and its tags."""
