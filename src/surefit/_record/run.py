"""All that a finished run leaves. A `Model` is a view of it, and a model file holds just this."""

from dataclasses import field, replace
from typing import Any

import numpy as np

from surefit._checks.profile import Profile
from surefit._checks.segments import Segment
from surefit._features.embedding import Embedder, embed
from surefit._finding import Finding
from surefit._models.predictors import ErrorScale, RowPredictor, SideBySide
from surefit._models.quantiles import Quantiles, with_quantiles
from surefit._models.unsupervised.predictors import Novelty
from surefit._record.cutoffs import Cutoffs
from surefit._record.fairness import FairnessResult
from surefit._record.inside import CoefficientInference, MarginBound, SupportRows
from surefit._record.marginals import Marginals
from surefit._record.pooled_test import PooledTest
from surefit._record.reference import DriftReference
from surefit._record.updates import Updates
from surefit._schema.columns import Column, Rows, Target
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values
from surefit.stats._conformal import Conformal
from surefit.stats._decisions import Decision
from surefit.stats._metrics import Metric, default_metric, get_metric
from surefit.stats._outcomes import LATER, NEW_GROUPS, SAME_SOURCE, Outcomes
from surefit.stats._risk import Risk


@storable("entry")
class LeaderboardEntry:
    """One candidate: a row of the leaderboard."""

    method: str
    # Departures from the method's defaults, and the chosen point of its path.
    settings: dict[str, Any]
    # "ok", "cut short", "stopped early", "too slow to predict", "out of time",
    # "skipped: <reason>" or "failed: <reason>".
    status: str
    # The metric out of fold, with a rough interval. It ranks candidates, and is not a risk.
    cv: float | None = None
    low: float | None = None
    high: float | None = None
    could_be_best: bool = False
    weight: float = 0.0
    seconds: float = 0.0
    # For one row, through one fold's model.
    predict_seconds: float | None = None
    complexity: float | None = None
    # The penalised training loss, under a choice by penalty.
    criterion: float | None = None


@storable("search_log")
class SearchLog:
    # Best first.
    entries: tuple[LeaderboardEntry, ...]
    choose: str
    # (seconds since the start, the best cross-validated metric so far)
    progress: tuple[tuple[float, float], ...]
    # Why it ended: "budget", "trials", "exhausted", "converged", "interrupted", or "recipe"
    # where there was no search.
    ended: str
    calibrated: bool = False
    # The position of a much simpler entry that was not shown to be worse than the best one.
    simpler: int | None = None

    def check(self) -> None:
        require(self.simpler in (None, *range(len(self.entries))), "no such simpler candidate")

    def shares(self) -> dict[str, float]:
        """Each method's weight in the predictor, largest first."""
        shares: dict[str, float] = {}
        for entry in self.entries:
            if entry.weight > 0:
                shares[entry.method] = shares.get(entry.method, 0.0) + entry.weight
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


@storable("column_importance", eq=True)
class ColumnImportance:
    """How much the metric worsens, with an interval. All None if the column was not measured."""

    column: str
    importance: float | None
    low: float | None
    high: float | None


@storable("importance", eq=True)
class Importance:
    # Most important first.
    table: tuple[ColumnImportance, ...]
    # The metric's label.
    metric: str
    rows: int
    # What the figures are, and what they were measured on.
    note: str
    # Why the rows may mislead, where they may. The note says it too.
    doubt: str = ""


@storable("framing")
class Framing:
    """How predictions are judged: the options that every later measurement must repeat."""

    metric: str
    # Whether the metric was the user's own function, whose code the model does not keep.
    custom_metric: bool = False
    # Such as the beta of an F score.
    metric_parameter: float | None = None
    level: float = 0.95
    positive: int = 1
    costs: Floats | None = None
    priors: Floats | None = None
    # Column names.
    group: str | None = None
    order_by: str | None = None
    weight: str | None = None
    # The last of the model's columns.
    exposure: str | None = None
    # The levels whose mean pinball loss is the metric.
    quantiles: tuple[float, ...] = ()

    @property
    def use(self) -> str:
        """The use that the test rows stand for."""
        return LATER if self.order_by else NEW_GROUPS if self.group else SAME_SOURCE


@storable("use_risk")
class UseRisk:
    """The chosen metric's risk in one use of the model."""

    use: str
    # The subject or time that was found to matter; None for the use that the test rows stand for.
    column: str | None
    risk: Risk


@storable("split")
class Split:
    """How the rows were used."""

    protocol: str
    train_rows: int
    # Positions in the input. Empty under "bbc", and where the test rows came as their own table.
    test_rows: Ints
    # Rows between the training and test periods, and rows with no target or no weight.
    gap_rows: int
    unused_rows: int
    folds: int
    # How many of the folds were run: fewer than all where rows are plentiful or time is short.
    folds_used: int


@storable("tested")
class HeldOutPredictions:
    """The tested predictor's outputs on (a capped sample of) the test rows."""

    truth: Values
    outputs: Floats
    weight: Floats | None = None


@storable("sample")
class RowSample:
    """A capped random sample of rows, for explanations."""

    rows: Rows
    y: Values
    weight: Floats | None = None

    def check(self) -> None:
        require(self.y.shape == (len(self.rows),), "a sample needs a target for each row")
        require(self.weight is None or self.weight.shape == self.y.shape, "uneven weights")


@storable("provenance")
class Provenance:
    """What it takes to repeat the run."""

    source: str
    rows: int
    columns: int
    fingerprint: str
    # The options that were given, as JSON values. Tables and functions stand by their names.
    options: dict[str, Any]
    seed: int
    versions: dict[str, str]
    created: str
    seconds: float
    # All the targets of the run, where it had several.
    targets: tuple[str, ...] = ()


@storable("training_bound")
class TrainingBound:
    """The VC bound on the error, from the training rows alone. At 1 or more it says nothing."""

    training_error: float
    vc_dimension: float
    rows: int
    bound: float


@storable("run")
class Run:
    target: Target
    columns: tuple[Column, ...]
    embedders: tuple[Embedder, ...]
    predictor: RowPredictor
    # None for a regression.
    decision: Decision | None
    framing: Framing
    risks: dict[str, Risk]
    baseline_risks: dict[str, Risk]
    # What the baseline predicts: class shares, or one value.
    baseline_outputs: Floats
    split: Split
    search: SearchLog
    findings: tuple[Finding, ...]
    profile: Profile
    reference: DriftReference
    conformal: Conformal
    provenance: Provenance
    # `risks` are those of the least favourable of these.
    uses: tuple[UseRisk, ...] = ()
    # Of the chosen metric over the baseline's, paired, so that above zero favours the model.
    gain: Risk | None = None
    # How wide a regression's errors are, row by row. None where they are taken to be alike.
    spread: ErrorScale | None = None
    tested: HeldOutPredictions | None = None
    # The risk on the test rows that repeat no training row, where many do repeat one.
    novel_risk: Risk | None = None
    segments: tuple[Segment, ...] = ()
    sample: RowSample | None = None
    # The same of the test rows, where the predictor never trained on them.
    held_out: RowSample | None = None
    # What stands in for `sample` and `tested` in a model that keeps no rows.
    marginals: Marginals | None = None
    pooled_test: PooledTest | None = None
    # As the fit measured it. It lists only the columns measured.
    importance: Importance | None = None
    # These four describe this very predictor, and must go if it is changed.
    training_bound: TrainingBound | None = None
    margin_bound: MarginBound | None = None
    inference: CoefficientInference | None = None
    support: SupportRows | None = None
    # From out-of-fold predictions, for two classes.
    cutoffs: Cutoffs | None = None
    # The rule that `risks` were measured with, where `decision` has been changed since.
    tested_decision: Decision | None = None
    # Around the prediction, which is then the median; and the share of rows that fell under each.
    quantiles: Quantiles | None = None
    shares_under: tuple[float, ...] = ()
    # How odd a row is among the training rows, calibrated on others.
    novelty: Novelty | None = None
    # How the training file was read, where options overrode the guesses.
    reading: dict[str, Any] = field(default_factory=dict)
    fairness: FairnessResult | None = None
    # Where batches have been learnt since the fit. `risks` are then their running figures.
    updates: Updates | None = None

    @property
    def risk(self) -> Risk:
        return self.risks[self.framing.metric]

    @property
    def risk_by_use(self) -> dict[str, Risk]:
        return {each.use: each.risk for each in self.uses} or {self.framing.use: self.risk}

    @property
    def found_use(self) -> UseRisk | None:
        """The use that `risks` are for, unless it is that of the test rows."""
        return next((u for u in self.uses if u.column and u.risk.claim == self.risk.claim), None)

    @property
    def test_risk(self) -> Risk:
        """The chosen metric on the test rows, whichever use `risk` is for."""
        return self.uses[0].risk if self.uses else self.risk

    def column_for(self, use: str) -> str | None:
        """The subject of `NEW_GROUPS` or the time of `LATER`: as given, or as found to matter."""
        given = self.framing.order_by if use == LATER else self.framing.group
        return given or next((each.column for each in self.uses if each.use == use), None)

    def as_tested(self) -> "Run":
        """With the rule of decision that `risks` were measured with."""
        return replace(self, decision=self.tested_decision or self.decision, tested_decision=None)

    @property
    def all_predictors(self) -> RowPredictor:
        """The predictor, beside those that only its quantiles need."""
        return SideBySide(
            (self.predictor, *(self.quantiles.members.members if self.quantiles else ()))
        )

    @property
    def holds_rows(self) -> bool:
        """Whether the predictor itself, apart from `sample`, holds training rows."""
        return any(core.holds_rows for core in self.all_predictors.cores())

    def metric(self) -> Metric:
        """The chosen metric or, in place of a function of the user's, the task's default.

        With quantiles, it is that of the median alone.
        """
        if self.framing.custom_metric:
            return default_metric(bool(self.target.classes))
        name = "mae" if self.quantiles else self.framing.metric
        return get_metric(name).with_parameter(self.framing.metric_parameter)

    def outputs(self, rows: Rows) -> Floats:
        """Probabilities (rows, classes) or values (rows, 1), for rows fresh from a table."""
        if not len(rows):
            return np.empty((0, max(1, len(self.target.classes))))
        return self.predictor.predict(embed(rows, self.columns, self.embedders))

    def outputs_and_quantiles(self, rows: Rows) -> Floats:
        """`outputs`, followed by a column for each quantile, if there are any."""
        if not len(rows):
            return np.empty((0, self.outputs(rows).shape[1] + len(self.framing.quantiles)))
        embedded = embed(rows, self.columns, self.embedders)
        return with_quantiles(self.predictor, self.quantiles, embedded)

    def outcomes(
        self,
        truth: Values,
        outputs: Floats,
        weight: Floats | None = None,
        group: Ints | None = None,
        ordered: bool = False,
    ) -> Outcomes:
        """Outputs beside the truth, decided and judged as this model's own test was."""
        return Outcomes(
            truth.astype(np.int64) if self.target.classes else truth,
            outputs,
            decided=self.decision.decide(outputs) if self.decision else None,
            weight=weight,
            group=group,
            ordered=ordered,
            priors=self.framing.priors,
            costs=self.framing.costs,
            positive=self.framing.positive,
        )

    def check(self) -> None:
        require(self.framing.metric in self.risks, "the chosen metric has no risk")
        require((self.decision is None) == (not self.target.classes), "task and decision differ")
        classes, framing = len(self.target.classes), self.framing
        require(0 <= framing.positive < max(classes, 2), "the positive class is out of range")
        require(framing.priors is None or framing.priors.shape == (classes,), "priors do not fit")
        require(framing.costs is None or framing.costs.shape == (classes,) * 2, "costs do not fit")
        levels = self.quantiles.levels if self.quantiles else ()
        agree = levels == framing.quantiles and len(levels) == len(self.shares_under)
        require(agree and not (levels and classes), "the quantiles do not fit")
        if self.marginals:
            require(len(self.marginals.points) == len(self.columns), "marginals do not fit")
        if self.importance:
            measured = {line.column for line in self.importance.table}
            require(measured <= {c.name for c in self.columns}, "an importance names no column")
        if self.pooled_test:
            pairs, curves = self.pooled_test.confusion, len(self.pooled_test.by_class)
            fits = not classes if pairs is None else (pairs[:, :2] < classes).all()
            require(fits and curves in (0, classes), "the test does not fit the classes")
