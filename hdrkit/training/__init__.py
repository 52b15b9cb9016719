"""Training both networks."""
