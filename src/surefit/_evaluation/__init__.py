"""Measuring a predictor on labelled rows."""
