"""Training IVTMNet."""
