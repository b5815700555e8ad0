"""Kernel machines: ridge, the Gaussian process, logistic regression and the SVM."""
