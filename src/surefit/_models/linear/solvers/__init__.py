"""Solvers for linear scores under a convex loss and a penalty. Arrays in, coefficients out.

Each minimises the weighted mean loss plus a penalty that leaves the intercept free. Scores are
laid out as (scores, rows), since NumPy reduces over a short first axis much faster than over a
short last one.
"""
