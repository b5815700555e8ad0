"""Estimators that scikit-learn lacks, with its interface."""
