"""A user's scikit-learn estimator as a candidate in a comparison."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit._comparison.learners import Learner, LearnerError
from surefit._evaluation.labelled import Labels
from surefit._models.own.adapting import is_for_task, seeded_clone, weight_argument
from surefit._models.own.predictors import for_estimators
from surefit._pipeline.read import Problem
from surefit._pipeline.split import TrainingData
from surefit._schema.targets import class_code, labels_of
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._decisions import bayes_decision, choose_decision
from surefit.stats._outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class EstimatorLearner(Learner):
    """It is given the original columns and labels, and decides by its own `predict`.

    Costs, priors or a threshold are applied to its probabilities instead, as they are to those of
    every other candidate.
    """

    name: str
    estimator: Any
    data: Any

    def check(self, problem: Problem, training_data: TrainingData) -> None:
        options, target = problem.config.problem, problem.target
        if not is_for_task(self.estimator, bool(target.classes)):
            raise SurefitError(
                f'The estimator "{self.name}" is not for {target.task}, which is the task for '
                f'"{target.name}". Give another estimator, or set task.'
            )
        if options.exposure:
            raise SurefitError(
                f'The estimator "{self.name}" cannot be given an exposure. Compare methods by name.'
            )
        if isinstance(options.threshold, dict):
            raise SurefitError(
                f'The threshold of the estimator "{self.name}" cannot be tuned here. Give a '
                "probability, or wrap it in TunedThresholdClassifierCV and leave threshold out."
            )
        needs = options.threshold != "auto" or not problem.metric.uses_decisions
        if target.classes and needs and not hasattr(self.estimator, "predict_proba"):
            raise SurefitError(
                f'The estimator "{self.name}" gives no probabilities, and they are needed here. '
                'Wrap it in CalibratedClassifierCV, or use metric="error" with no threshold.'
            )
        if problem.labels.weight is not None and weight_argument(self.estimator) is None:
            warn(f'The estimator "{self.name}" takes no weights: they reach only its scores.')

    def predict(
        self, problem: Problem, training: Labels, valid: Labels, seconds: float
    ) -> Outcomes:
        x, x_valid = (_original_columns(self.data, problem, each) for each in (training, valid))
        try:
            fitted = self._fitted(problem, x, training)
            if problem.target.classes:
                outcomes = _classified(fitted, x_valid, problem, training, valid)
            else:
                outputs = np.asarray(fitted.predict(x_valid), dtype=float)
                outcomes = problem.outcomes(valid, outputs.reshape(len(valid), 1))
        except Exception as error:
            message = " ".join(str(error).split())[:200]
            raise LearnerError(f"{type(error).__name__}: {message}") from error
        if not np.isfinite(outcomes.predicted).all():
            raise LearnerError("its predictions were not finite")
        return outcomes

    def _fitted(self, problem: Problem, x: Any, training: Labels) -> Any:
        estimator = seeded_clone(self.estimator, problem.config.validation.seed)
        arguments: dict[str, Any] = {}
        if training.weight is not None and (name := weight_argument(estimator)):
            arguments[name] = training.weight / training.weight.mean()
        splits_by_group = "Group" in type(getattr(estimator, "cv", None)).__name__
        if splits_by_group and training.structure.group is not None:
            arguments["groups"] = training.structure.group
        y = labels_of(problem.target, training.y) if problem.target.classes else training.y
        estimator.fit(x, y, **arguments)
        return estimator


def _original_columns(data: Any, problem: Problem, rows: Labels) -> Any:
    """A polars frame if one was given; else pandas, which more estimators take, if it is there."""
    table = problem.table
    if hasattr(data, "iloc") and len(data) == table.frame.height:
        kept = [column for column in data.columns if str(column) in problem.inputs]
        if len(kept) == len(problem.inputs):
            return data[kept].iloc[rows.positions]
    frame = table.frame.select(problem.inputs)[rows.positions]
    return frame if isinstance(data, pl.DataFrame | pl.LazyFrame) else for_estimators(frame)


def _classified(fitted: Any, x: Any, problem: Problem, training: Labels, valid: Labels) -> Outcomes:
    framing, classes = problem.framing, len(problem.target.classes)
    if not hasattr(fitted, "predict_proba"):
        decided = _codes(problem, fitted.predict(x))
        return dataclasses.replace(
            problem.outcomes(valid, np.eye(classes)[decided]), decided=decided
        )
    outputs: Floats = np.zeros((len(valid), classes))
    known = (
        _codes(problem, fitted.classes_) if hasattr(fitted, "classes_") else np.unique(training.y)
    )
    outputs[:, known] = fitted.predict_proba(x)
    if framing.priors is not None:
        weight = training.weight if weight_argument(fitted) else None
        outputs = _under(framing.priors, np.bincount(training.y, weight, classes) * 1.0, outputs)
    outcomes, threshold = problem.outcomes(valid, outputs), problem.config.problem.threshold
    if threshold != "auto":
        return choose_decision(outcomes, problem.metric, threshold).applied(outcomes)
    if framing.costs is not None:
        return bayes_decision(framing.costs, framing.positive).applied(outcomes)
    own = None if framing.priors is not None else _codes(problem, fitted.predict(x))
    return dataclasses.replace(outcomes, decided=own)


def _codes(problem: Problem, labels: Any) -> Ints:
    distinct, positions = np.unique(np.ravel(labels), return_inverse=True)
    codes = [class_code(problem.target, label, "its predictions") for label in distinct.tolist()]
    return np.array(codes)[positions]


def _under(priors: Floats, trained: Floats, probabilities: Floats) -> Floats:
    scaled = probabilities * priors / np.where(trained > 0, trained, np.inf)
    shifted: Floats = scaled / scaled.sum(axis=1, keepdims=True)
    return shifted
