"""Finite-sample bounds from learning theory. Each function states what it assumes."""
