"""Learning curves, the fit along a method's path, and bias against variance."""

import copy
import dataclasses
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from surefit._comparison.advice import advise
from surefit._comparison.folds import ListedFolds, resampled, thinned
from surefit._comparison.problem import each_warning_once, parse_without_test, problem_without_test
from surefit._comparison.regions import Regions, regions_of
from surefit._execution.trial import Candidate, FoldResult, Trial
from surefit._models.registry import get_method
from surefit._options.groups import DEFAULT_FOLDS, SearchOptions
from surefit._pipeline.read import Problem
from surefit._pipeline.session import Session, open_session
from surefit._pipeline.split import TrainingData, prepare_training_data
from surefit._report.summary import WIDTH, estimate_with_interval, heading
from surefit._schema.columns import Label
from surefit._search.attempt import WholePath
from surefit._search.racing import join_folds
from surefit._search.scoring import Objective, best_point
from surefit._search.space import make_arms
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit._utils.files import PathLike, check_writable
from surefit._utils.formatting import finite_or_none, format_figure, text_table
from surefit.stats._paired import repeated_difference
from surefit.stats._risk import estimate_risk

MOST_PRINTED_POINTS = 9
SHARES = (0.125, 0.25, 0.5, 1.0)
FEWEST_ROWS = 15
RESAMPLES_PER_FOLD = 5
MOST_TRAINING_ROWS_SCORED = 2_000
_NOT_FOR_DIAGNOSIS = ("repeats", "threshold", *(f.name for f in dataclasses.fields(SearchOptions)))


class Diagnosis:
    """One method's fit, examined. In each frame, `value` is that of its path setting."""

    def __init__(
        self, findings: dict[str, Any], regions: Regions | None, classes: Sequence[Label]
    ) -> None:
        self._findings = {**findings, "advice": advise(findings)}
        self._regions, self._classes = regions, classes

    @property
    def advice(self) -> str:
        """What to try next: ``"more_rows"``, ``"richer"`` or ``"simpler"``. Printing says why."""
        return str(self._findings["advice"]["action"])

    @property
    def learning_curve(self) -> pl.DataFrame:
        """The metric by the number of training rows, each at the point that `fit` would choose."""
        return pl.DataFrame(self._findings["learning_curve"], infer_schema_length=None)

    @property
    def path(self) -> pl.DataFrame:
        """The training and the validation metric, from the simplest fit to the most flexible."""
        return pl.DataFrame(self._findings["path"], infer_schema_length=None)

    @property
    def bias_variance(self) -> pl.DataFrame:
        """The squared error or Brier score along the path: `bias_and_noise` plus `variance`."""
        return pl.DataFrame(self._findings["bias_variance"])

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON."""
        return copy.deepcopy(self._findings)

    def report(self, path: PathLike) -> None:
        """Write one HTML page: the three frames as curves, decision regions, and the advice."""
        from surefit._report.diagnosis_page import write_diagnosis_report
        from surefit.plot._models import draw_regions

        check_writable(path)
        about, plane, draw = self._findings, self._regions, None
        if plane is not None:
            grid = plane.across, plane.up, plane.outputs
            draw = partial(draw_regions, *grid, plane.names, about["target"], self._classes)
        write_diagnosis_report(about, draw, path)

    def __str__(self) -> str:
        about = self._findings
        validation = f"Validation ({100 * about['level']:g}% interval)"
        curve = [["Rows", "Training", validation]]
        curve += [[f"{each['rows']:,}", *self._scores(each)] for each in about["learning_curve"]]
        path = [[about["setting"] or "", "Training", validation, "Bias² + noise", "Variance", ""]]
        path += [self._point(position) for position in self._printed_points()]
        loss = "the Brier score" if about["task"] == "classification" else "the squared error"
        return "\n".join(
            [
                heading(about),
                f"\n{about['label']} of {about['method']} by the number of training rows",
                text_table(curve),
                textwrap.fill(self._on_more_rows(), WIDTH),
                f"\n{about['label']} from the simplest fit to the most flexible",
                text_table(path),
                textwrap.fill(
                    f"The last two columns split {loss} of models trained on bootstrap samples. "
                    "More rows, a simpler fit or averaging cut the variance. A more flexible fit "
                    "may cut the bias, but only better columns cut the noise, and these two cannot "
                    "be told apart.",
                    WIDTH,
                ),
                f"\n{textwrap.fill(about['advice']['text'], WIDTH)}",
            ]
        )

    __repr__ = __str__

    def _scores(self, scores: dict[str, Any]) -> list[str]:
        is_share = self._findings["is_share"]
        training = math.nan if scores["training"] is None else scores["training"]
        validation = [scores[name] for name in ("validation", "low", "high")]
        return [format_figure(training, is_share), estimate_with_interval(validation, is_share)]

    def _printed_points(self) -> list[int]:
        spaced = np.linspace(0, len(self._findings["path"]) - 1, MOST_PRINTED_POINTS).round()
        return sorted({self._findings["best_point"], *spaced.astype(int).tolist()})

    def _point(self, position: int) -> list[str]:
        about = self._findings
        scores, parts = about["path"][position], about["bias_variance"][position]
        value = math.inf if scores["value"] is None else scores["value"]
        return [
            f"{value:.4g}" if about["setting"] else "",
            *self._scores(scores),
            *(format_figure(parts[name]) for name in ("bias_and_noise", "variance")),
            "chosen" if position == about["best_point"] and about["setting"] else "",
        ]

    def _on_more_rows(self) -> str:
        about = self._findings
        gain = about["last_doubling"]
        if gain is None or None in gain.values():
            return "There are too few rows to tell whether more would help."
        change = estimate_with_interval(list(gain.values()), about["is_share"])
        worst, best = (gain["low"], gain["high"])
        if not about["higher_is_better"]:
            worst, best = -best, -worst
        verdict = "More rows may help, but that is not shown"
        if worst > 0:
            verdict = "More rows would probably help"
        elif best < 0:
            verdict = "More rows of this kind did harm, as old ones can where the source drifts"
        return f"{verdict}: the last doubling changed the metric by {change}."


def diagnose(
    data: Any, target: str, method: str | Mapping[str, Any] = "lightgbm", **options: Any
) -> Diagnosis:
    """Show whether more rows would help one method, and whether it fits too much or too little.

    Parameters
    ----------
    data : path or table
    target : str
    method : str or dict
        A method's name, or ``{name: {setting: value}}``. Its path setting may take a list.
    **options
        As in `compare`, less those of the search. It takes about nine fits for each fold.

    Returns
    -------
    An object with ``to_dict()`` and three polars frames. ``learning_curve`` has the training and
    the validation metric for growing numbers of rows, and ``path`` has them along the method's
    path. ``bias_variance`` splits the squared error (for classes, the Brier score) at each point.
    ``advice`` says what to try next, and ``report(path)`` writes it all as a page.

    Examples
    --------
    >>> import surefit
    >>> table = {"x": list(range(200)), "y": [x * 37 % 11 + x / 10 for x in range(200)]}
    >>> curve = surefit.diagnose(table, "y", "knn", folds=2).learning_curve
    >>> curve["rows"].to_list()
    [25, 50, 100]
    """
    options = {name: value for name, value in options.items() if value is not None}
    parse_without_test(options, "diagnose", _NOT_FOR_DIAGNOSIS)
    # One trial, to the session: it is then run in this process if the table is small.
    own = {"methods": method, "trials": 1, "progress": False}
    config = parse_without_test({"folds": DEFAULT_FOLDS, **options, **own}, "diagnose")
    if config.validation.folds == "loo":
        raise SurefitError('diagnose needs a number of folds, not "loo".')
    with each_warning_once(), open_session(config) as session:
        problem = problem_without_test(data, target, config)
        training_data = prepare_training_data(problem, problem.labels)
        return _Examination(problem, training_data, session).diagnosis()


@dataclass(frozen=True)
class _Examination:
    problem: Problem
    training_data: TrainingData
    session: Session

    def diagnosis(self) -> Diagnosis:
        problem, folds = self.problem, self.training_data.dataset.folds
        seed, candidate = problem.config.validation.seed, self._candidate()
        sizes = [thinned(folds, share, seed) for share in SHARES]
        sizes = [each for each in sizes if each is sizes[-1] or each.fewest_rows() >= FEWEST_ROWS]
        paths = [self._path(candidate, each) for each in sizes]
        points = [best_point(path, self._objective(folds.scored())) for path in paths]
        whole, positions = paths[-1], range(len(paths[-1].points))
        shares = problem.outcomes(
            problem.labels.take(folds.scored()), whole.rounds(0)[0]
        ).row_shares()
        resamples = (resampled(folds, [seed, draw]) for draw in range(RESAMPLES_PER_FOLD))
        bootstrap = [self._path(candidate, each) for each in resamples]
        findings = {
            "source": problem.table.name,
            "target": problem.target.name,
            "task": problem.target.task,
            "rows": len(problem.labels),
            "folds": folds.count,
            "level": problem.framing.level,
            "metric": problem.metric.name,
            "label": problem.metric.label,
            "higher_is_better": problem.metric.higher_is_better,
            "is_share": problem.metric.is_share,
            "method": candidate.method,
            "setting": get_method(candidate.method).path_setting,
            "best_point": points[-1],
            "learning_curve": [
                {"rows": size.mean_rows(), **self._scores(size, path, point)}
                for size, path, point in zip(sizes, paths, points, strict=True)
            ],
            "last_doubling": self._gain(paths[-2:], points[-2:]) if len(paths) > 1 else None,
            "path": [self._scores(sizes[-1], whole, point) for point in positions],
            "bias_variance": [
                {
                    "value": finite_or_none(whole.points[point]),
                    **self._decomposed(bootstrap, point, shares),
                }
                for point in positions
            ],
        }
        regions = regions_of(whole.predictors(points[-1])[0], self.training_data.dataset)
        return Diagnosis(findings, regions, problem.target.classes)

    def _candidate(self) -> Candidate:
        problem = self.problem
        search, shape = problem.config.search, self.training_data.dataset.shape
        arms = make_arms(search, shape, "best", bool(problem.monotone))
        if len(search.methods or ()) != 1 or len(arms) != 1:
            raise SurefitError("diagnose needs one method that reads the columns, such as knn.")
        (arm,) = arms
        for name, listed in arm.listed.items():
            if len(listed) > 1 and name != arm.method.path_setting:
                raise SurefitError(f'Give "{name}" one value. To compare several, use compare.')
        return arm.propose(next(arm.openings())).candidate

    def _path(self, candidate: Candidate, folds: ListedFolds) -> WholePath:
        dataset = dataclasses.replace(self.training_data.dataset, folds=folds)
        results: list[FoldResult] = []
        with self.session.executor(dataset) as executor:
            for number in folds.numbers():
                executor.submit(Trial(candidate, (number,), seed=folds.seed))
            while executor.running:
                for result in executor.wait():
                    if result.failure is not None:
                        raise SurefitError(
                            f'The method "{candidate.method}" failed on {folds.mean_rows():,} '
                            f"rows: {result.failure}. Try another, or other settings."
                        )
                    results += result.folds
        return join_folds(sorted(results, key=lambda each: each.fold), folds, folds.scored())

    def _objective(self, rows: Ints) -> Objective:
        blank = np.zeros((len(rows), max(1, len(self.problem.target.classes))))
        outcomes = self.problem.outcomes(self.problem.labels.take(rows), blank)
        return Objective(self.problem.metric, outcomes)

    def _scores(self, folds: ListedFolds, path: WholePath, point: int) -> dict[str, Any]:
        training = []
        for number, predictor in zip(folds.numbers(), path.predictors(point), strict=True):
            rows = np.random.default_rng(number).permutation(folds.train(number))
            rows = rows[:MOST_TRAINING_ROWS_SCORED]
            outputs = predictor.predict(self.training_data.dataset.rows.take(rows))
            training.append(self._objective(rows).value(outputs))
        outcomes = self._objective(folds.scored()).judged(path.rounds(point)[0])
        risk = estimate_risk(self.problem.metric, outcomes, self.problem.framing.level)
        figures = {"value": path.points[point], "training": float(np.mean(training))}
        figures |= {"validation": risk.estimate, "low": risk.low, "high": risk.high}
        return {name: finite_or_none(value) for name, value in figures.items()}

    def _gain(self, paths: list[WholePath], points: list[int]) -> dict[str, Any]:
        """The metric with all the rows, less that with half, on the same validation rows."""
        objective = self._objective(self.training_data.dataset.folds.scored())
        half, whole = (
            [objective.judged(p.rounds(i)[0])] for p, i in zip(paths, points, strict=True)
        )
        figures = repeated_difference(self.problem.metric, whole, half, self.problem.framing.level)
        return dict(zip(("difference", "low", "high"), map(finite_or_none, figures), strict=True))

    def _decomposed(self, paths: list[WholePath], point: int, shares: Floats) -> dict[str, float]:
        """The mean squared error of the resamples' models is their variance plus the rest."""
        outputs = np.array([path.rounds(point)[0] for path in paths], dtype=float)
        truth = self.problem.labels.y[self.training_data.dataset.folds.scored()]
        classes = len(self.problem.target.classes)
        wanted = np.eye(classes)[truth] if classes else truth[:, np.newaxis]
        # The Brier score of two classes counts only one of the two columns.
        scale = 0.5 if classes == 2 else 1.0
        total = scale * float(shares @ ((outputs - wanted) ** 2).mean(axis=0).sum(axis=1))
        variance = min(scale * float(shares @ outputs.var(axis=0, ddof=1).sum(axis=1)), total)
        return {"bias_and_noise": total - variance, "variance": variance, "total": total}
