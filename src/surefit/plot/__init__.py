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

from surefit.plot._data import associations, cluster_map, distribution
from surefit.plot._estimates import (
    importance,
    intervals,
    learning_curve,
    partial_dependence,
    path_curve,
    progress,
    tradeoff,
)
from surefit.plot._models import decision_regions, tree
from surefit.plot._predictions import (
    calibration,
    confusion,
    cost_curve,
    precision_recall,
    predicted_against_actual,
    residuals,
    roc,
)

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
