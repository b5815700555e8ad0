"""Importance, attributions and monitoring."""
