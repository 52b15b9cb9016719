"""Radiance to a display picture, by IVTMNet."""
