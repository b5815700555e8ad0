"""The tested predictor, as users meet it."""

import copy
import json
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from surefit._api.explaining import ExplanationMixin
from surefit._explain.batch_check import Expectations
from surefit._finding import Finding
from surefit._models.own.predictors import require_plain
from surefit._options.fields import build_groups
from surefit._options.groups import ReadOptions
from surefit._record.json_views import entry_dict, run_dict
from surefit._record.model_file import write_model
from surefit._record.run import Run
from surefit._record.unsaved import Unsaved
from surefit._report.summary import summary_html, summary_text
from surefit._schema.columns import Rows
from surefit._schema.new_rows import read_rows
from surefit._schema.targets import labels_of
from surefit._utils.arrays import Bools, Floats, Ints, Values
from surefit._utils.errors import SurefitError
from surefit.stats._risk import Risk

_LEADERBOARD = {
    "method": pl.String,
    "settings": pl.String,
    "cv": pl.Float64,
    "could_be_best": pl.Boolean,
    "weight": pl.Float64,
    "seconds": pl.Float64,
    "predict_seconds": pl.Float64,
    "status": pl.String,
}


class Model(ExplanationMixin):
    """A predictor with a statement of its risk. It comes from `fit` or `load`, and never changes.

    Wherever rows are taken they may be any kind of table that `fit` takes, or one dict. Columns
    match by name, and extra ones are ignored. Keywords such as ``sheet`` or ``decimal`` override
    what is guessed about a file.

    Predicting refuses a batch in which a column that matters is all empty, or on a plainly
    different scale. With ``allow_broken=True`` it warns and goes on.

    Examples
    --------
    >>> import surefit
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True, scaled=False).frame
    >>> model = surefit.fit(table, target="target", methods=["linear"], trials=1)
    >>> model.task, model.risk.metric, len(model.test_rows)
    ('regression', 'rmse', 88)
    >>> model.predict(table[:3]).shape, model.predict_interval(table[:3]).shape
    ((3,), (3, 2))
    >>> model.risk.low < model.risk.estimate < model.risk.high
    True
    >>> model.coefficients["term"][:3].to_list()
    ['(intercept)', 'age', 'sex']
    >>> sorted(model.evaluate(table.iloc[model.test_rows]))
    ['mae', 'poisson', 'r2', 'rmse']
    """

    def __init__(self, run: Run, unsaved: Unsaved | None = None) -> None:
        self._run, self._unsaved = run, unsaved or Unsaved()
        self._own_metric = self._unsaved.own_metric

    @property
    def target(self) -> str:
        """The name of the column that is predicted."""
        return self._run.target.name

    @property
    def task(self) -> str:
        """``"classification"`` or ``"regression"``."""
        return self._run.target.task

    @property
    def classes(self) -> list[Any] | None:
        """The labels, sorted: the order of the columns of `predict_proba`. None for a number."""
        return list(self._run.target.classes) or None

    @property
    def columns(self) -> dict[str, str]:
        """The inputs that predicting needs, each with its type."""
        return {column.name: column.kind for column in self._run.columns}

    @property
    def threshold(self) -> float | None:
        """The probability from which the positive one of two classes is predicted, else None."""
        return self._run.decision.threshold if self._run.decision else None

    @property
    def quantiles(self) -> list[float] | None:
        """The levels of the columns of `predict_quantiles`. None if none were asked for."""
        return list(self._run.framing.quantiles) or None

    @property
    def coefficients(self) -> pl.DataFrame | None:
        """For one linear model, its terms in the table's own units; otherwise None.

        With two classes they are on the link's scale (log-odds, for a logistic model), and rise
        with the probability of the positive class, which the column "class" names.

        `estimate` is the term's unpenalised coefficient, and `std_error`, the interval from `low`
        to `high` and `odds_ratio` belong to it. `coefficients_note` says which rows gave them, or
        why they are null.
        """
        from surefit._explain.coefficients import coefficient_frame, coefficient_lines

        found = coefficient_lines(self._run)
        return None if found is None else coefficient_frame(found[0])

    @property
    def coefficients_note(self) -> str | None:
        """What the standard errors in `coefficients` describe, or why there are none."""
        from surefit._explain.coefficients import coefficient_lines

        found = coefficient_lines(self._run)
        return None if found is None else found[1]

    @property
    def test_rows(self) -> Ints:
        """The positions in the input, from 0, of the rows that were set aside for the test."""
        return self._run.split.test_rows.astype(np.int64)

    @property
    def risk(self) -> Risk:
        """The chosen metric with its interval, in the least favourable of `risk_by_use`."""
        return self._run.risk

    @property
    def risk_by_use(self) -> dict[str, Risk]:
        """The chosen metric for ``"same_source"``, ``"new_groups"`` and ``"later"``, as they apply.

        The last two appear where `group` or `order_by` was given, or where a column was found to
        name subjects or times on which a model does worse than on random rows.
        """
        return self._run.risk_by_use

    @property
    def risks(self) -> dict[str, Risk]:
        """The same for every metric that applies."""
        return dict(self._run.risks)

    @property
    def baseline_risks(self) -> dict[str, Risk]:
        """The same for the best prediction that ignores every column."""
        return dict(self._run.baseline_risks)

    @property
    def leaderboard(self) -> pl.DataFrame:
        """A row for each candidate, best first.

        Its `cv` only ranks, and is not the risk. After an adaptive search, `could_be_best` is
        only descriptive.
        """
        entries = self._run.search.entries
        rows = [entry_dict(entry) | {"settings": json.dumps(entry.settings)} for entry in entries]
        by_penalty = any(entry.criterion is not None for entry in entries)
        schema = _LEADERBOARD | ({"criterion": pl.Float64} if by_penalty else {})
        return pl.DataFrame({key: [row[key] for row in rows] for key in schema}, schema=schema)

    @property
    def findings(self) -> list[Finding]:
        """What was noticed in the data: each has a `kind`, a `column` and a `message`."""
        return list(self._run.findings)

    def predict(self, rows: Any, *, allow_broken: bool = False, **reading: Any) -> Values:
        """One label or number for each row, in order."""
        return self._predictions(self._outputs(self._read(rows, reading, allow_broken)))

    def predict_proba(self, rows: Any, *, allow_broken: bool = False, **reading: Any) -> Floats:
        """The probability of each of `classes`, for each row. Costs never tilt them.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": list(range(200)), "y": [i % 10 < i // 20 for i in range(200)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.classes, model.predict_proba({"x": 190}).round(1).tolist()
        ([False, True], [[0.1, 0.9]])
        """
        self._require("classification", "predict_proba", "predict_interval")
        return self._outputs(self._read(rows, reading, allow_broken))

    def predict_interval(
        self, rows: Any, level: float = 0.9, *, allow_broken: bool = False, **reading: Any
    ) -> Floats:
        """A low and a high end for each row, which hold the truth in a share `level` of rows."""
        self._require("regression", "predict_interval", "predict_set")
        read = self._read(rows, reading, allow_broken)
        return self._intervals(read, self._outputs(read), level)

    def predict_quantiles(self, rows: Any, *, allow_broken: bool = False, **reading: Any) -> Floats:
        """A column for each of `quantiles`. They never cross, and `predict` gives the median.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i % 20 for i in range(200)], "y": [i % 20 + i % 7 for i in range(200)]}
        >>> model = surefit.fit(table, "y", quantiles=[0.1, 0.9], methods=["linear"], trials=1)
        >>> model.predict_quantiles({"x": [10]}).round().tolist()
        [[10.0, 16.0]]
        """
        if self.quantiles is None:
            raise SurefitError(
                "predict_quantiles needs a model of a number that was fitted with quantiles. Fit "
                "again with, for example, quantiles=[0.1, 0.5, 0.9]."
            )
        return self._outputs_and_quantiles(self._read(rows, reading, allow_broken))[1]

    def predict_set(
        self, rows: Any, level: float = 0.9, *, allow_broken: bool = False, **reading: Any
    ) -> Bools:
        """Which of `classes` are in each row's set. A share `level` of sets hold the truth.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": list(range(200)), "y": [i % 10 < i // 20 for i in range(200)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.predict_set({"x": [0, 110]}).tolist()
        [[True, False], [True, True]]
        """
        self._require("classification", "predict_set", "predict_interval")
        return self._run.conformal.sets(
            self._outputs(self._read(rows, reading, allow_broken)), level
        )

    def novelty(self, rows: Any, **reading: Any) -> Floats:
        """A p-value for each row: a small one marks a row unlike those that the model has seen.

        It is conformal: of new rows like the test rows, at most a share p get p or less. It goes
        by every input but text, images and sparse vectors, whether or not predictions rely on it.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i % 20 for i in range(100)], "y": [i % 20 + i % 7 for i in range(100)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> (model.novelty({"x": [10, 500]}) <= 0.05).tolist()
        [False, True]
        """
        novelty = self._run.novelty
        if novelty is None:
            raise SurefitError(
                "This model cannot tell novel rows: it was saved by surefit 0.1.0, or its only "
                "inputs are text, images or sparse vectors. For an old file, call `refit`."
            )
        read = read_rows(rows, self._run.columns, read_options(reading), every_row=True).rows
        return novelty.p_values(novelty.oddness.score(read))

    def evaluate(self, rows: Any, **reading: Any) -> dict[str, Risk]:
        """Every metric that applies, with its interval, on new rows that have the target.

        Of the table that the model was fitted on, only the test rows are scored. Any other table
        that largely repeats the training rows is refused.
        """
        from surefit._evaluation.risks import evaluate

        return evaluate(self._run, rows, reading, self._own_metric)

    def compare_with(self, other: "Model", rows: Any, **reading: Any) -> Risk:
        """This model's metric less the other's, paired on labelled rows that neither has seen.

        Where the interval excludes 0, one of them is better: for a loss, above 0 favours `other`.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i % 20 for i in range(100)], "y": [i % 20 + i % 7 for i in range(100)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> constant = surefit.fit(table, "y", methods=["baseline"], trials=1, jobs=1)
        >>> new = {"x": [i / 2 for i in range(40)], "y": [i / 2 + i % 7 for i in range(40)]}
        >>> constant.compare_with(model, new).low > 0
        True
        """
        from surefit._evaluation.risks import difference

        return difference(self._run, other._run, rows, reading, self._own_metric)

    def out_of_fold(self) -> pl.DataFrame:
        """Each training row's `position` in the input, its `fold`, and its `prediction` there.

        Classes add a `proba_<label>` each. A row that no fold predicted has nulls. These
        predictions steered the search, so they flatter it. A model file does not hold them.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i % 20 for i in range(100)], "y": [i % 20 + i % 7 for i in range(100)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.out_of_fold().columns
        ['position', 'fold', 'prediction']
        """
        found = self._unsaved.out_of_fold
        if found is None:
            raise SurefitError(
                "A saved model holds no row's prediction. Call out_of_fold straight after fit."
            )
        outputs, decision = found.outputs.astype(float), self._run.decision
        columns = {"position": found.positions[found.scored], "fold": found.folds.astype(np.int64)}
        columns["prediction"] = self._predictions(outputs).tolist()
        if decision:
            labels = self._run.target.classes
            columns |= {f"proba_{label}": outputs[:, k] for k, label in enumerate(labels)}
        every = pl.DataFrame({"position": np.sort(found.positions)})
        return every.join(pl.DataFrame(columns), "position", "left", maintain_order="left")

    def refit(self, data: Any, **options: Any) -> "Model":
        """A new model with the same members, settings and weights, trained and tested on `data`.

        Nothing is searched. The options of the first fit that describe the problem carry over,
        and `options` override them.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i % 20 for i in range(100)], "y": [i % 20 + i % 7 for i in range(100)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> more = {"x": [i % 20 for i in range(200)], "y": [i % 20 + i % 7 for i in range(200)]}
        >>> model.risk.rows, model.refit(more, jobs=1).risk.rows
        (20, 40)
        """
        from surefit._pipeline.refit import refit

        return Model(*refit([(self._run, self._unsaved)], data, options)[0])

    def update(self, rows: Any, *, allow_broken: bool = False, **reading: Any) -> "Model":
        """A new model that has also learnt from these labelled rows, without needing the old ones.

        The rows are scored before they are learnt, and its risk is that running figure over all
        its updates. Linear models, naive Bayes, networks and boosters learn; other members stay.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": list(range(100)), "y": [i + i * 37 % 60 for i in range(100)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> later = {"x": [i + 0.5 for i in range(100)], "y": [i + 50.0 for i in range(100)]}
        >>> updated = model.update(later)
        >>> updated.risk.rows, bool(updated.predict({"x": 50})[0] > model.predict({"x": 50})[0])
        (100, True)
        """
        from surefit._pipeline.update import update

        return Model(update(self._run, rows, reading, allow_broken))

    def with_threshold(self, threshold: float) -> "Model":
        """A copy that predicts the positive one of two classes from this probability up.

        Its risks are still those that were measured. The `claim` of each that counts decisions
        says that it does not describe the new rule; `evaluate` measures that.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": list(range(200)), "y": [i % 10 < i // 20 for i in range(200)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.predict({"x": 80}).tolist(), model.with_threshold(0.1).predict({"x": 80}).tolist()
        ([False], [True])
        """
        from surefit._explain.thresholds import with_threshold

        return Model(with_threshold(self._run, threshold), self._unsaved)

    def report(self, path: str | os.PathLike[str], data: Any = None, by: str | None = None) -> None:
        """Write the HTML report. With labelled rows as `data`, `by` adds the risk per group."""
        self._report(path, data, by, {})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, whole or not at all."""
        require_plain(self._run.all_predictors, "saved")
        write_model(self._run, path)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        level: float = 0.9,
        dialect: str | None = None,
        table: str | None = None,
        schema: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> None:
        """Write the whole predictor as ``.onnx`` or ``.sql``, by the ending, or else nothing.

        A regression's `low` and `high` are those of `predict_interval` at `level`. SQL is one
        ``SELECT`` over `table` (default ``"data"``) in the `dialect` ``"duckdb"`` (default),
        ``"postgres"`` or ``"sqlite"``, whose result starts with the columns in `keep`.

        Examples
        --------
        >>> import pathlib, sqlite3, tempfile, surefit
        >>> table = {"x": [i % 20 for i in range(200)], "y": [i % 20 + i % 7 for i in range(200)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.export(path := pathlib.Path(folder, "line.sql"), dialect="sqlite")
        ...     query = path.read_text()
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE data AS SELECT 10 AS x")
        >>> round(database.execute(query).fetchone()[0])
        13
        >>> database.close()
        """
        from surefit._export.files import export_model

        export_model([self._run], path, level, dialect, table, schema, keep)

    def to_dict(self) -> dict[str, Any]:
        """What ``surefit show --json`` prints."""
        return run_dict(self._run)

    def __reduce__(self) -> tuple[type["Model"], tuple[Run]]:
        """A pickle holds what a model file does, since a function of the user's may not pickle."""
        return type(self), (self._run,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        return type(self)(copy.deepcopy(self._run, memo), self._unsaved)

    def __repr__(self) -> str:
        return summary_text(self._run)

    def _repr_html_(self) -> str:
        return summary_html(self._run)

    def _report(
        self, path: str | os.PathLike[str], data: Any, by: str | None, reading: dict[str, Any]
    ) -> None:
        from surefit._report.pages import report_models

        report_models([self._run], path, data, by, reading)

    def _read(self, rows: Any, reading: dict[str, Any], allow_broken: bool) -> Rows:
        read = read_rows(rows, self._run.columns, read_options(reading), every_row=True).rows
        self._expected.check(read, allow_broken)
        return read

    @cached_property
    def _expected(self) -> Expectations:
        return Expectations(self._run)

    def _outputs(self, rows: Rows) -> Floats:
        return self._run.outputs(rows)

    def _outputs_and_quantiles(self, rows: Rows) -> tuple[Floats, Floats]:
        both, width = self._run.outputs_and_quantiles(rows), len(self._run.baseline_outputs)
        return both[:, :width], both[:, width:]

    def _predictions(self, outputs: Floats) -> Values:
        if self._run.decision is None:
            return outputs[:, 0]
        return labels_of(self._run.target, self._run.decision.decide(outputs))

    def _intervals(self, rows: Rows, outputs: Floats, level: float) -> Floats:
        widths = self._run.spread.widths(rows, outputs) if self._run.spread else None
        return self._run.conformal.interval(outputs, widths, level)

    def _require(self, task: str, member: str, instead: str) -> None:
        if self.task != task:
            raise SurefitError(
                f'{member} is for {task}, and "{self.target}" was fitted as {self.task}. '
                f'Use {instead}, or fit again with task="{task}".'
            )


_GUESSED = ReadOptions()


def read_options(given: dict[str, Any]) -> ReadOptions:
    reading: ReadOptions = build_groups([ReadOptions], given)[0] if given else _GUESSED
    return reading
