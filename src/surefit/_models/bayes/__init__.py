"""Bayes' rule over an estimate of each class's density: discriminants and naive Bayes."""
