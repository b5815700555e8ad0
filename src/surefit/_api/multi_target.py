"""The predictor of several targets, as users meet it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit._api.model import Model, read_options
from surefit._io.column_names import match_names
from surefit._io.sources import is_file, is_rereadable, name_of
from surefit._models.own.predictors import require_plain
from surefit._record.model_file import write_model
from surefit._record.run import Run
from surefit._record.several import SeveralRuns
from surefit._report.summary import several_html, several_text
from surefit._schema.new_rows import read_rows
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError, did_you_mean
from surefit.stats._risk import Risk


class MultiTargetModel:
    """What `fit` gives for a list of targets. ``model["a"]`` is the `Model` of the target "a".

    Each interval holds at its level by itself, not all of them at once.

    Examples
    --------
    >>> import surefit
    >>> table = {"x": [i % 30 for i in range(240)], "z": [i * 7 % 29 for i in range(240)]}
    >>> table["sum"] = [x + z for x, z in zip(table["x"], table["z"])]
    >>> table["size"] = ["large" if total > 28 else "small" for total in table["sum"]]
    >>> model = surefit.fit(table, target=["sum", "size"], methods=["linear"], trials=1)
    >>> predicted = model.predict({"x": [5, 25], "z": [5, 25]})
    >>> predicted["sum"].round(1).to_list(), predicted["size"].to_list()
    ([10.0, 50.0], ['small', 'large'])
    >>> model["size"].classes, model.risk["sum"].metric
    (['large', 'small'], 'rmse')
    """

    def __init__(self, models: Iterable[Model]) -> None:
        self._models = {model.target: model for model in models}

    def __getitem__(self, target: str) -> Model:
        for name in match_names([str(target)], self.targets).values():
            return self._models[name]
        hint = did_you_mean(target, self.targets)
        raise SurefitError(f'The model has no target "{target}". {hint}')

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    @property
    def targets(self) -> list[str]:
        """The names of the columns that are predicted."""
        return list(self._models)

    @property
    def columns(self) -> dict[str, str]:
        """The inputs that predicting needs, each with its type."""
        return self[self.targets[0]].columns

    @property
    def test_rows(self) -> Ints:
        """The rows that were set aside. Each target was tested on those of them that have it."""
        return np.unique(np.concatenate([model.test_rows for model in self._models.values()]))

    @property
    def risk(self) -> dict[str, Risk]:
        """Each target's chosen metric, with its interval."""
        return {name: model.risk for name, model in self._models.items()}

    def predict(self, rows: Any, *, allow_broken: bool = False, **reading: Any) -> pl.DataFrame:
        """A column for each target, and a row for each row, in order."""
        read = read_rows(rows, self._runs[0].columns, read_options(reading), every_row=True).rows
        columns = []
        for name, model in self._models.items():
            model._expected.check(read, allow_broken)
            values = model._predictions(model._outputs(read))
            is_text = values.dtype == object
            columns.append(pl.Series(name, values.tolist(), pl.String) if is_text else values)
        return pl.DataFrame(dict(zip(self.targets, columns, strict=True)))

    def evaluate(self, rows: Any, **reading: Any) -> dict[str, dict[str, Risk]]:
        """`Model.evaluate` for each target."""
        rows = _for_each_target(rows)
        return {name: model.evaluate(rows, **reading) for name, model in self._models.items()}

    def refit(self, data: Any, **options: Any) -> "MultiTargetModel":
        """`Model.refit` for all the targets, on one new split of `data`."""
        from surefit._pipeline.refit import refit

        earlier = [(model._run, model._unsaved) for model in self._models.values()]
        return MultiTargetModel(Model(*each) for each in refit(earlier, data, options))

    def update(self, rows: Any, **options: Any) -> "MultiTargetModel":
        """As `Model.update`, for every target."""
        rows = _for_each_target(rows)
        return MultiTargetModel(self[target].update(rows, **options) for target in self)

    def report(self, path: str | os.PathLike[str], data: Any = None, by: str | None = None) -> None:
        """Write one HTML report: the targets' risks in a table, and then the report on each."""
        self._report(path, data, by, {})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one model file for all the targets, whole or not at all."""
        for run in self._runs:
            require_plain(run.all_predictors, "saved")
        write_model(SeveralRuns(self._runs), path)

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
        """`Model.export` for all the targets in one file. Each one's outputs bear its name."""
        from surefit._export.files import export_model

        export_model(self._runs, path, level, dialect, table, schema, keep)

    def to_dict(self) -> dict[str, Any]:
        """What ``surefit show --json`` prints."""
        return {"targets": {name: model.to_dict() for name, model in self._models.items()}}

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(Model, name):
            example = f'model["{self.targets[0]}"].{name}'
            raise AttributeError(f"{name} is for one target. Pick one, as in {example}.")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        return several_text(self._runs)

    def _repr_html_(self) -> str:
        return several_html(self._runs)

    @property
    def _runs(self) -> tuple[Run, ...]:
        return tuple(model._run for model in self._models.values())

    def _report(
        self, path: str | os.PathLike[str], data: Any, by: str | None, reading: Mapping[str, Any]
    ) -> None:
        from surefit._report.pages import report_models

        report_models(self._runs, path, _for_each_target(data), by, reading)


def _for_each_target(rows: Any) -> Any:
    if is_file(rows):
        is_path = isinstance(rows, str | os.PathLike)
        if not is_path or rows == "-" or (os.path.exists(rows) and not is_rereadable(rows)):
            raise SurefitError(
                f"Each target reads the rows in turn, and {name_of(rows)} can be read only once. "
                "Give the path of a file, or pick one target."
            )
    return list(rows) if isinstance(rows, Iterator) else rows
