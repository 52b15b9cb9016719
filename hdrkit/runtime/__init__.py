"""Devices, weights and threads."""
