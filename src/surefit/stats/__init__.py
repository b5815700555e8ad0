"""Losses, intervals, tests, bounds and decisions: arrays in, numbers out."""
