"""Training TransU-Fusion."""
