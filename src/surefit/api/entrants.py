"""The candidates of a comparison. Each learns, and tunes itself, from one training fold alone."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from surefit.api.labelled import Labels
from surefit.api.material import Material, prepare
from surefit.api.request import Request
from surefit.api.session import open_session
from surefit.api.study import Study
from surefit.api.training import Frozen, train
from surefit.errors import SurefitError
from surefit.features.embedding import embed
from surefit.methods.registry import BASELINE, get_method
from surefit.options.fields import build_groups
from surefit.options.groups import Search
from surefit.predictors.base import RowPredictor
from surefit.search.space import check_names, make_arms
from surefit.stats.decisions import Decision, choose_decision
from surefit.stats.outcomes import Outcomes
from surefit.tables.encoding import to_rows

AUTO = "auto"


class FailureError(Exception):
    """A candidate could not be trained or could not predict. The others go on."""


class Entrant(ABC):
    # Whether it searches for as long as it is allowed to.
    timed = False

    @abstractmethod
    def check(self, study: Study, material: Material) -> None:
        """Refuse, before any training, what cannot work on this problem."""

    @abstractmethod
    def predict(self, study: Study, training: Labels, valid: Labels, seconds: float) -> Outcomes:
        """Learn from `training`, and give the outputs and decisions for `valid`."""


@dataclass(frozen=True)
class BuiltIn(Entrant):
    """A whole `fit`, less its test, inside each training fold."""

    search: Search
    # None for the whole search.
    method: str | None

    @classmethod
    def of(cls, wanted: str | Mapping[str, Any], request: Request) -> "BuiltIn":
        if wanted == AUTO:
            return cls(request.search, None)
        methods = build_groups([Search], {"methods": wanted})[0].methods
        if len(methods) != 1:
            raise SurefitError(f"A candidate is one method, not {wanted!r}. List each by itself.")
        ((name, listed),) = methods.items()
        search = dataclasses.replace(request.search, methods=methods, exclude=(), choose="best")
        check_names(search)
        if name == BASELINE or not (search.trials or "budget" in request.given):
            lists = [v for setting, v in listed.items() if setting != get_method(name).path_setting]
            search = dataclasses.replace(search, trials=math.prod(map(len, lists)))
        return cls(search, name)

    @property
    def timed(self) -> bool:  # type: ignore[override]
        return self.search.trials is None

    def check(self, study: Study, material: Material) -> None:
        choose = self._request(study.request, math.inf).choose
        make_arms(self.search, material.dataset.shape, choose, bool(study.monotone))

    def predict(self, study: Study, training: Labels, valid: Labels, seconds: float) -> Outcomes:
        inner = dataclasses.replace(study, request=self._request(study.request, seconds))
        with open_session(inner.request) as session:
            try:
                material = prepare(inner, training)
            except SurefitError as error:
                raise FailureError(f"inside a training fold: {error}") from None
            frozen = train(inner, material, session, test_rows=len(valid))
            if session.interrupted:
                raise KeyboardInterrupt
        predictor, decision = self._delivered(study, frozen)
        columns = material.columns
        rows = embed(to_rows(study.table, columns, valid.positions), columns, material.embedders)
        outcomes = study.outcomes(valid, predictor.predict(rows))
        return decision.applied(outcomes) if decision else outcomes

    def _request(self, outer: Request, seconds: float) -> Request:
        return dataclasses.replace(
            outer,
            search=dataclasses.replace(self.search, budget=seconds) if self.timed else self.search,
            validation=dataclasses.replace(outer.validation, folds=None, repeats=None),
            compute=dataclasses.replace(outer.compute, progress=False),
        )

    def _delivered(self, study: Study, frozen: Frozen) -> tuple[RowPredictor, Decision | None]:
        """A named method stands for itself, even where `fit` would fall back on the baseline."""
        own = [each for each in frozen.board.attempts if each.candidate.method == self.method]
        if self.method is None or any(each in frozen.selection.weights for each in own):
            return frozen.predictor, frozen.decision
        scores = [each.scored for each in own if each.usable]
        if not scores:
            status = own[0].status if own else "it was not started"
            raise FailureError(status.removeprefix("failed: "))
        score = min(scores, key=lambda each: each.loss)
        outcomes = dataclasses.replace(frozen.board.objective.outcomes, predicted=score.outputs)
        decision = choose_decision(outcomes, study.metric, study.request.problem.threshold)
        return score.predictor(score.predictors), decision
