"""The candidates of a comparison. Each learns, and tunes itself, from one training fold alone."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from surefit._evaluation.labelled import Labels
from surefit._features.embedding import embed
from surefit._models.predictors import RowPredictor
from surefit._models.registry import BASELINE, get_method
from surefit._options.fields import build_groups
from surefit._options.groups import SearchOptions
from surefit._pipeline.config import RunConfig
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel, select_model
from surefit._pipeline.session import open_session
from surefit._pipeline.split import TrainingData, prepare_training_data
from surefit._schema.encoding import to_rows
from surefit._schema.targets import class_code, labels_of
from surefit._search.space import check_names, make_arms
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._decisions import Decision, bayes_decision, choose_decision
from surefit.stats._outcomes import Outcomes

AUTO = "auto"


class LearnerError(Exception):
    """A candidate could not be trained or could not predict. The others go on."""


class Learner(ABC):
    # Whether it searches for as long as it is allowed to.
    timed = False

    @abstractmethod
    def check(self, problem: Problem, training_data: TrainingData) -> None:
        """Refuse, before any training, what cannot work on this problem."""

    @abstractmethod
    def predict(
        self, problem: Problem, training: Labels, valid: Labels, seconds: float
    ) -> Outcomes:
        """Learn from `training`, and give the outputs and decisions for `valid`."""


@dataclass(frozen=True)
class BuiltInLearner(Learner):
    """A whole `fit`, less its test, inside each training fold."""

    search: SearchOptions
    # None for the whole search.
    method: str | None

    @classmethod
    def of(cls, wanted: str | Mapping[str, Any], config: RunConfig) -> "BuiltInLearner":
        if wanted == AUTO:
            return cls(config.search, None)
        methods = build_groups([SearchOptions], {"methods": wanted})[0].methods
        if len(methods) != 1:
            raise SurefitError(f"A candidate is one method, not {wanted!r}. List each by itself.")
        ((name, listed),) = methods.items()
        search = dataclasses.replace(config.search, methods=methods, exclude=(), choose="best")
        check_names(search)
        if name == BASELINE or not (search.trials or "budget" in config.given):
            lists = [v for setting, v in listed.items() if setting != get_method(name).path_setting]
            search = dataclasses.replace(search, trials=math.prod(map(len, lists)))
        return cls(search, name)

    @property
    def timed(self) -> bool:  # type: ignore[override]
        return self.search.trials is None

    def check(self, problem: Problem, training_data: TrainingData) -> None:
        choose = self._request(problem.config, math.inf).choose
        make_arms(self.search, training_data.dataset.shape, choose, bool(problem.monotone))

    def predict(
        self, problem: Problem, training: Labels, valid: Labels, seconds: float
    ) -> Outcomes:
        inner = dataclasses.replace(problem, config=self._request(problem.config, seconds))
        with open_session(inner.config) as session:
            try:
                training_data = prepare_training_data(inner, training)
            except SurefitError as error:
                raise LearnerError(f"inside a training fold: {error}") from None
            selected = select_model(inner, training_data, session, test_rows=len(valid))
            if session.interrupted:
                raise KeyboardInterrupt
        predictor, decision = self._delivered(problem, selected)
        columns = training_data.columns
        rows = embed(
            to_rows(problem.table, columns, valid.positions), columns, training_data.embedders
        )
        outcomes = problem.outcomes(valid, predictor.predict(rows))
        return decision.applied(outcomes) if decision else outcomes

    def _request(self, outer: RunConfig, seconds: float) -> RunConfig:
        return dataclasses.replace(
            outer,
            search=dataclasses.replace(self.search, budget=seconds) if self.timed else self.search,
            validation=dataclasses.replace(outer.validation, folds=None, repeats=None),
            compute=dataclasses.replace(outer.compute, progress=False),
        )

    def _delivered(
        self, problem: Problem, selected: SelectedModel
    ) -> tuple[RowPredictor, Decision | None]:
        """A named method stands for itself, even where `fit` would fall back on the baseline."""
        own = [each for each in selected.board.attempts if each.candidate.method == self.method]
        if self.method is None or any(each in selected.selection.weights for each in own):
            return selected.predictor, selected.decision
        scores = [each.scored for each in own if each.usable]
        if not scores:
            status = own[0].status if own else "it was not started"
            raise LearnerError(status.removeprefix("failed: "))
        score = min(scores, key=lambda each: each.loss)
        outcomes = dataclasses.replace(selected.board.objective.outcomes, predicted=score.outputs)
        decision = choose_decision(outcomes, problem.metric, problem.config.problem.threshold)
        return score.predictor(score.predictors), decision


# A user's scikit-learn estimator as a candidate in a comparison.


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
        from sklearn.base import is_classifier, is_regressor

        options, target = problem.config.problem, problem.target
        if hasattr(self.estimator, "__sklearn_tags__") and (
            is_regressor(self.estimator) if target.classes else is_classifier(self.estimator)
        ):
            raise SurefitError(
                f'The estimator "{self.name}" is not for {target.task}, which is the task for '
                f'"{target.name}". Give another estimator, or set task.'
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
        if problem.labels.weight is not None and _weight_argument(self.estimator) is None:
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
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
        for name, value in parameters.items():
            if name.split("__")[-1] == "random_state" and value is None:
                estimator.set_params(**{name: problem.config.validation.seed})
        arguments: dict[str, Any] = {}
        if training.weight is not None and (name := _weight_argument(estimator)):
            arguments[name] = training.weight / training.weight.mean()
        splits_by_group = "Group" in type(getattr(estimator, "cv", None)).__name__
        if splits_by_group and training.structure.group is not None:
            arguments["groups"] = training.structure.group
        y = labels_of(problem.target, training.y) if problem.target.classes else training.y
        estimator.fit(x, y, **arguments)
        return estimator


def _weight_argument(estimator: Any) -> str | None:
    from sklearn.utils.validation import has_fit_parameter

    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        return (name := _weight_argument(last)) and f"{step}__{name}"
    # A search or other wrapper hands its arguments on.
    inner = getattr(estimator, "estimator", None)
    hands_on = any(has_fit_parameter(estimator, name) for name in ("params", "fit_params"))
    return _weight_argument(inner) if inner is not None and hands_on else None


def _original_columns(data: Any, problem: Problem, rows: Labels) -> Any:
    """A polars frame if one was given; else pandas, which more estimators take, if it is there."""
    table = problem.table
    if hasattr(data, "iloc") and len(data) == table.frame.height:
        kept = [column for column in data.columns if str(column) in problem.inputs]
        if len(kept) == len(problem.inputs):
            return data[kept].iloc[rows.positions]
    frame = table.frame.select(problem.inputs)[rows.positions]
    if isinstance(data, pl.DataFrame | pl.LazyFrame) or find_spec("pandas") is None:
        return frame
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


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
        weight = training.weight if _weight_argument(fitted) else None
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
