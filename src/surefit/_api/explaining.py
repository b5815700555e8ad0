"""The part of `Model` that explains it, compares groups and watches it in use.

Each method imports what it needs, so that loading a model to predict does not pay for them.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from surefit._record.run import Run
from surefit._utils.arrays import Floats
from surefit.stats._metrics import Metric

if TYPE_CHECKING:
    import polars as pl

    from surefit._explain.fairness import GroupEvaluation
    from surefit._explain.monitoring_result import Monitoring


class ExplanationMixin:
    _run: Run
    _own_metric: Metric | None

    def importance(
        self, rows: Any = None, *, metric: str | None = None, seconds: float = 10, **reading: Any
    ) -> "pl.DataFrame":
        """How much the metric worsens when each column is shuffled, the most important first.

        This describes the model, not causes. Columns that stand in for each other each look small.

        Parameters
        ----------
        rows : table, optional
            Labelled rows to measure on. By default, it is what `fit` measured on held-out rows.
        metric : str, optional
            By default the model's own or, if that counts decisions, the smoother log loss. Any
            other needs `rows`.
        seconds : float
            A rough cap on the work, where there is any to do.

        Returns
        -------
        polars.DataFrame
            `column`, `importance` on the metric's scale, and its interval, `low` to `high`.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i * 7 % 99 for i in range(99)], "z": [1, 5, 2] * 33}
        >>> table["y"] = [x + 8 * z for x, z in zip(table["x"], table["z"])]
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.importance()["column"].to_list()
        ['x', 'z']
        """
        from surefit._explain import queries

        found = queries.importance(self._run, rows, metric, seconds, reading)
        return queries.importance_frame(found)

    def partial_dependence(self, column: str, *, background: Any = None) -> "pl.DataFrame":
        """The mean prediction when every row is given the same value of one column.

        Parameters
        ----------
        column : str
            One of `columns`. Up to 20 of its values are given, or 60 levels of a category.
        background : table, optional
            The rows to average over. By default, rows like those of training.

        Returns
        -------
        polars.DataFrame
            `value`, then `prediction` or a `proba_<label>` for each class.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i * 7 % 99 for i in range(99)], "z": [1, 5, 2] * 33}
        >>> table["y"] = [x + 8 * z for x, z in zip(table["x"], table["z"])]
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.partial_dependence("x")["prediction"].is_sorted()
        True
        """
        from surefit._explain import queries

        return queries.dependence(self._run, column, background)

    def explain(
        self, rows: Any, *, label: Any = None, background: Any = None, **reading: Any
    ) -> "pl.DataFrame":
        """What each column contributes to each row's prediction. Of the model, not of causes.

        A row's `base` and contributions add up to its prediction, on the `scale` that is stated.

        Parameters
        ----------
        rows : table
        label : optional
            The class to explain. By default the positive one of two, else each row's predicted one.
        background : table, optional
            The usual rows to compare with. By default, rows like those of training.

        Returns
        -------
        polars.DataFrame
            `row`, `column`, `value` (as text), `contribution`, `base`, `scale`, and whether the
            contributions are `exact` or sampled. Each row's largest come first.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i * 7 % 99 for i in range(99)], "z": [1, 5, 2] * 33}
        >>> table["y"] = [x + 8 * z for x, z in zip(table["x"], table["z"])]
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> parts = model.explain({"x": 90, "z": 1})
        >>> parts["column"][0], round(parts["base"][0] + parts["contribution"].sum())
        ('x', 98)
        """
        from surefit._evaluation import given_rows
        from surefit._explain import queries

        return queries.explain(
            given_rows.GivenRows.read(self._run, rows, reading), label, background
        )

    def approximate(self, row: Any, *, label: Any = None, background: Any = None) -> "pl.DataFrame":
        """A linear model of the predictions near one row.

        Parameters
        ----------
        row : dict, or table of one row
        label, background : optional
            As for `explain`.

        Returns
        -------
        polars.DataFrame
            `column`, `value`, and the `slope`, which is `per` unit, per day, or for this value as
            against the column's others; the row's `prediction` and its `scale`; and `r2`, how well
            the slopes describe the model there. The columns that matter most come first.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i * 7 % 99 for i in range(99)], "z": [1, 5, 2] * 33}
        >>> table["y"] = [x + 8 * z for x, z in zip(table["x"], table["z"])]
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> sorted(model.approximate({"x": 40, "z": 5})["slope"].round(1))
        [1.0, 8.0]
        """
        from surefit._evaluation import given_rows
        from surefit._explain import queries

        given = given_rows.GivenRows.one(self._run, row, "approximate")
        return queries.approximate(given, label, background)

    def what_if(
        self,
        row: Any,
        *,
        fixed: str | Iterable[str] = (),
        allow: Mapping[str, Any] | None = None,
        to: Any = None,
        margin: float | None = None,
        count: int = 3,
        background: Any = None,
    ) -> "pl.DataFrame":
        """Small, plausible changes to a row that alter the model's decision.

        They change what the model says, which need not change what would happen.

        Parameters
        ----------
        row : dict, or table of one row
        fixed : column name or list of them
            Columns to leave alone. Text and images always are.
        allow : dict, optional
            By column, the new values that it may take: ``"up"``, ``"down"``, a range such as
            ``(0, 5000)`` or ``(18, None)``, or a list of levels, or of tags that may come or go.
        to : optional
            The class to reach; by default any other. For a regression, the value to reach.
        margin : float, optional
            How far to pass the threshold, in probability. By default, a tenth of its distance from
            the nearer of 0 and 1. For a regression, how far to pass `to`; by default 0.
        count : int
            The most alternatives to give.
        background : table, optional
            Rows whose values may be used. By default, rows like those of training.

        Returns
        -------
        polars.DataFrame
            A line for each alternative, the smallest first: the `change` in words, the new
            `prediction`, the `probability` of the one class in `probability_of`, whether it is
            `plausible`, and the changed row. It is empty, with a warning, if none was found.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i * 7 % 100 for i in range(300)], "z": [1, 5, 2] * 100}
        >>> table["y"] = ["yes" if x + 8 * z > 70 else "no" for x, z in zip(*table.values())]
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.predict(model.what_if({"x": 10, "z": 5}, fixed=["z"])).tolist()
        ['yes']
        """
        from surefit._evaluation import given_rows
        from surefit._explain.what_if import what_if

        given = given_rows.GivenRows.one(self._run, row, "what_if")
        return what_if(
            given,
            fixed=fixed,
            allow=allow,
            to=to,
            margin=margin,
            count=count,
            background=background,
        )

    def cutoffs(self) -> "pl.DataFrame":
        """How decisions between two classes turn out at each of about twenty thresholds.

        The figures come from cross-validation on the training rows. They guide a choice, and are
        not a risk: measure the threshold that you choose with `with_threshold` and `evaluate`.

        Returns
        -------
        polars.DataFrame
            `threshold`; `share_<label>`, the share of rows given each class; `error`,
            `sensitivity`, `specificity` and `precision`; `cost`, if there are costs; and `in_use`.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": list(range(200)), "y": [i % 10 < i // 20 for i in range(200)]}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> model.cutoffs().filter("in_use")["threshold"].to_list()
        [0.5]
        """
        from surefit._explain.thresholds import cutoffs_frame

        return cutoffs_frame(self._run)

    def rules(self) -> str | None:
        """The model as nested conditions, if it is a single tree; else None.

        Examples
        --------
        >>> import surefit
        >>> table = {"size": ["small", "large"] * 100, "y": ["no", "yes"] * 90 + ["yes", "no"] * 10}
        >>> model = surefit.fit(table, "y", methods=["tree"], choose="best", trials=1, jobs=1)
        >>> print(model.rules())
        if size is "small"...: "no" (...
        if size is "large"...: "yes" (...
        """
        from surefit._explain.tree_rules import tree_rules

        return tree_rules(self._run)

    def support_vectors(self) -> "pl.DataFrame":
        """The training rows on which one `svm` rests. Any other model raises a `SurefitError`.

        Returns
        -------
        polars.DataFrame
            `row`, the position in the input; the table's columns, less text, and the target; and
            the signed `multiplier`, or with more than two classes a `multiplier_<label>` for each.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": list(range(200)), "y": [i % 10 < i // 20 for i in range(200)]}
        >>> svm = {"svm": {"kernel": "linear", "C": 1}}
        >>> model = surefit.fit(table, "y", methods=svm, choose="best", trials=1, jobs=1)
        >>> model.support_vectors().columns
        ['row', 'x', 'y', 'multiplier']
        """
        from surefit._explain import kernel_machines

        return kernel_machines.support_vectors(self._run)

    def margin(self) -> float | dict[Any, float]:
        """The distance from one `svm`'s boundary to each edge of its margin, in the kernel's space.

        With more than two classes, a dict of that of each class against the rest.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [0, 1] * 100, "y": [0, 1] * 80 + [1, 0] * 20}
        >>> svm = {"svm": {"kernel": "linear", "C": 1, "numbers": "standard"}}
        >>> model = surefit.fit(table, "y", methods=svm, choose="best", trials=1, jobs=1)
        >>> round(model.margin(), 1)  # in standard deviations of x
        1.0
        """
        from surefit._explain import kernel_machines

        return kernel_machines.margin(self._run)

    def predict_variance(self, rows: Any, *, noise: bool = True, **reading: Any) -> Floats:
        """One `gaussian_process`'s own variance of each row's target. It grows away from the data.

        It is right only if the process's assumptions are; `predict_interval` does without them.

        Parameters
        ----------
        rows : table
        noise : bool
            Whether to include the noise of one observation, or give the variance of its mean.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": list(range(60)), "y": [x * 37 % 11 + x / 5 for x in range(60)]}
        >>> options = {"methods": ["gaussian_process"], "choose": "best", "trials": 1, "jobs": 1}
        >>> near, far = surefit.fit(table, "y", **options).predict_variance({"x": [30, 90]})
        >>> bool(near < far)
        True
        """
        from surefit._evaluation import given_rows
        from surefit._explain import kernel_machines

        given = given_rows.GivenRows.read(self._run, rows, reading)
        return kernel_machines.predictive_variance(given, noise)

    def evaluate_by(self, rows: Any, column: str, **reading: Any) -> "GroupEvaluation":
        """The risk and the rates of decisions in each group of labelled rows, and their gaps.

        Parameters
        ----------
        rows : table
            Labelled rows that the model was not trained on.
        column : str
            Any column of `rows`. A number or date with over 20 values is cut into five bands.

        Returns
        -------
        GroupEvaluation
            `.groups`, `.gaps`, `.small` (groups too small to judge) and `.to_dict()`. It prints.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [10, 90] * 100, "y": ["no", "yes"] * 90 + ["yes", "no"] * 10}
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> new = {"x": [10, 90] * 40, "y": ["no", "yes"] * 40, "region": ["north", "south"] * 40}
        >>> model.evaluate_by(new, "region").gaps["selection_rate"].highest
        'south'
        """
        from surefit._explain import queries

        return queries.evaluate_by(self._run, rows, column, reading, self._own_metric)

    def monitor(
        self, rows: Any, state: str | os.PathLike[str] | None = None, **reading: Any
    ) -> "Monitoring":
        """Whether new rows have drifted and, if they have labels, whether the loss has risen.

        Labels must be complete for the period: if bad outcomes arrive first, the alarm is false.

        Parameters
        ----------
        rows : table
        state : path, optional
            A file that carries the loss test from batch to batch. It is made if it is absent, and
            a batch that it has already counted is refused.

        Returns
        -------
        Monitoring
            `.drifted` (column names), `.alarm` (None without labels) and `.to_dict()`. It prints.

        Examples
        --------
        >>> import surefit
        >>> table = {"x": [i * 7 % 99 for i in range(99)], "z": [1, 5, 2] * 33}
        >>> table["y"] = [x + 8 * z for x, z in zip(table["x"], table["z"])]
        >>> model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
        >>> found = model.monitor({"x": list(range(80, 179)), "z": [1, 5, 2] * 33})
        >>> found.drifted, found.alarm
        (['x'], None)
        """
        from surefit._explain import queries

        return queries.monitor_rows(self._run, rows, state, reading)
