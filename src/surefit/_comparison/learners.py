"""The candidates of a comparison. Each learns, and tunes itself, from one training fold alone."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from surefit._evaluation.labelled import Labels
from surefit._features.embedding import embed
from surefit._models.predictors import RowPredictor
from surefit._models.registry import AUTO, BASELINE, get_method
from surefit._options.fields import build_groups
from surefit._options.groups import SearchOptions
from surefit._pipeline.config import RunConfig
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel, select_model
from surefit._pipeline.session import open_session
from surefit._pipeline.split import TrainingData, prepare_training_data
from surefit._schema.encoding import to_rows
from surefit._search.space import check_names, make_arms
from surefit._utils.errors import SurefitError
from surefit.stats._decisions import Decision, choose_decision
from surefit.stats._outcomes import Outcomes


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
        choose = self._inner_config(problem.config, math.inf).choose
        make_arms(self.search, training_data.dataset.shape, choose, bool(problem.monotone))

    def predict(
        self, problem: Problem, training: Labels, valid: Labels, seconds: float
    ) -> Outcomes:
        inner = dataclasses.replace(problem, config=self._inner_config(problem.config, seconds))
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

    def _inner_config(self, outer: RunConfig, seconds: float) -> RunConfig:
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
