"""Estimates of each class's density, for Bayes' rule. Arrays in, predictors out."""
