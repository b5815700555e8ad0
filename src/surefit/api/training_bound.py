"""The bound that the training rows alone give, where the predictor's class is known."""

import numpy as np

from surefit.api.training import SelectedModel
from surefit.execution.dataset import Dataset
from surefit.predictors.composite import Pipeline
from surefit.record.run import TrainingBound
from surefit.search.function_classes import class_rank, learnt_features
from surefit.stats.bounds import vc_bound


def training_bound(dataset: Dataset, selected: SelectedModel, level: float) -> TrainingBound | None:
    """For one linear model or small tree, on two classes of independent, unweighted rows."""
    attempt, *others = selected.selection.weights
    predictor, fit = selected.predictor, attempt.fitted
    plain_rows = dataset.folds.structure.independent and dataset.weight is None
    plain_rows = plain_rows and dataset.priors is None
    if others or not plain_rows or dataset.shape.task != "binary" or selected.decision is None:
        return None
    if not isinstance(predictor, Pipeline) or fit is None or fit.vc_dimensions is None:
        return None
    coded = any(
        feature.kind == "number" and dataset.columns[source].kind in ("category", "text")
        for feature in predictor.transform.features
        for source in feature.sources
    )
    if coded or learnt_features(attempt):
        return None
    dimension = fit.vc_dimensions[min(attempt.scored.point, len(fit.points) - 1)]
    if not np.isfinite(dimension):
        return None
    error = float(np.mean(selected.decision.decide(predictor.predict(dataset.rows)) != dataset.y))
    # These rows picked the class, so it takes only its prior share of the risk.
    rank = class_rank(attempt, dimension)
    delta = (1 - level) / ((rank + 1) * (rank + 2))
    rows = len(dataset.y)
    return TrainingBound(error, dimension, rows, vc_bound(error, dimension, rows, delta))
