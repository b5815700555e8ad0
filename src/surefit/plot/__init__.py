"""Every picture of the reports, as a function that draws on a matplotlib axis.

Each takes the keyword ``ax`` and returns the axis that it drew on. With none it starts a new
pyplot figure. Names and labels appear as typed: a ``$`` does not start a formula.

Examples
--------
>>> from matplotlib.figure import Figure
>>> from surefit import plot
>>> left, right = Figure().subplots(1, 2)
>>> truth, score = [0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]
>>> plot.roc(truth, score, ax=left) is left
True
"""

from surefit.plot.classification import calibration, confusion, cost_curve
from surefit.plot.curves import learning_curve, path_curve, progress
from surefit.plot.data import associations, cluster_map, distribution
from surefit.plot.estimates import importance, intervals, partial_dependence, tradeoff
from surefit.plot.ranking import precision_recall, roc
from surefit.plot.regions import decision_regions
from surefit.plot.regression import predicted_against_actual, residuals
from surefit.plot.trees import tree

__all__ = [
    "associations",
    "calibration",
    "cluster_map",
    "confusion",
    "cost_curve",
    "decision_regions",
    "distribution",
    "importance",
    "intervals",
    "learning_curve",
    "partial_dependence",
    "path_curve",
    "precision_recall",
    "predicted_against_actual",
    "progress",
    "residuals",
    "roc",
    "tradeoff",
    "tree",
]
