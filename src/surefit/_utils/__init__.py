"""Errors, array types, formatting and safe file writing."""
