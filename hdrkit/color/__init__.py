"""Colour science as pure functions."""
