"""Learning curves, the fit along a method's path, and bias against variance."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.api.cross_validation import each_warning_once, parse_without_test, problem_without_test
from surefit.api.diagnosis import Diagnosis
from surefit.api.material import TrainingData, prepare_training_data
from surefit.api.session import Session, open_session
from surefit.api.study import Problem
from surefit.api.subsamples import ListedFolds, resampled, thinned
from surefit.arrays import Floats, Ints
from surefit.errors import SurefitError
from surefit.execution.trial import Candidate, FoldResult, Trial
from surefit.methods.registry import get_method
from surefit.options.groups import DEFAULT_FOLDS, SearchOptions
from surefit.search.attempt import WholePath
from surefit.search.lap import join_folds
from surefit.search.objective import Objective
from surefit.search.scoring import best_point
from surefit.search.space import make_arms
from surefit.stats.paired import repeated_difference
from surefit.stats.risk import finite_or_none

SHARES = (0.125, 0.25, 0.5, 1.0)
FEWEST_ROWS = 15
RESAMPLES_PER_FOLD = 5
MOST_TRAINING_ROWS_SCORED = 2_000
_NOT_FOR_DIAGNOSIS = ("repeats", "threshold", *(f.name for f in dataclasses.fields(SearchOptions)))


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
        return Diagnosis(_Examination(problem, training_data, session).findings())


@dataclass(frozen=True)
class _Examination:
    problem: Problem
    training_data: TrainingData
    session: Session

    def findings(self) -> dict[str, Any]:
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
        return {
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
        risk = self.problem.metric.risk(outcomes, self.problem.framing.level)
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
