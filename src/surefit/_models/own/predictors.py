"""A fitted estimator that is not plain data. It predicts in memory, and is never stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from surefit._features.base import FeatureSource
from surefit._features.transform import Transform
from surefit._models.predictors import Predictor, RowPredictor
from surefit._options.converters import UserEstimator
from surefit._schema.columns import Column, Rows
from surefit._schema.encoding import to_frame
from surefit._utils.arrays import Floats, Matrix
from surefit._utils.errors import SurefitError, quoted


@dataclass(frozen=True, eq=False)
class FittedEstimator(Predictor):
    name: str
    fitted: UserEstimator
    # 0 for a regression.
    classes: int

    def predict(self, x: Matrix) -> Floats:
        estimator, shape = self.fitted.estimator, (len(x), max(1, self.classes))
        if not len(x):
            return np.empty(shape)
        x = x.astype(float) if isinstance(x, np.ndarray) else x
        try:
            outputs = estimator.predict_proba(x) if self.classes else estimator.predict(x)
        except ValueError as error:
            raise SurefitError(
                f'Your estimator "{self.name}" could not predict these rows. Let it take gaps and '
                f"new levels, or correct the rows. It said: {' '.join(str(error).split())[:300]}"
            ) from error
        return np.array(outputs, dtype=float).reshape(shape)

    @property
    def holds_rows(self) -> bool:
        """For all that is known of it."""
        return True


@dataclass(frozen=True, eq=False)
class AsFrame(Transform):
    """The table's own columns in place of features, for an estimator that prepares them itself."""

    columns: tuple[Column, ...] = ()

    def apply(self, rows: Rows, known: Mapping[FeatureSource, Matrix] | None = None) -> Any:
        return for_estimators(to_frame(rows, self.columns))


def for_estimators(frame: pl.DataFrame) -> Any:
    """In pandas, which more estimators take, if it is there."""
    if find_spec("pandas") is None:
        return frame
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def unconverted(predictor: RowPredictor) -> list[str]:
    """The names of the estimators inside that exist only in memory."""
    cores = (core for core in predictor.cores() if isinstance(core, FittedEstimator))
    return list(dict.fromkeys(core.name for core in cores))


def require_plain(predictor: RowPredictor, action: str) -> None:
    """`action` is "saved" or "exported"."""
    if names := unconverted(predictor):
        raise SurefitError(
            f"This model cannot be {action}: it uses your estimator {quoted(names)}, which could "
            "not be converted to plain numbers. It still predicts in this process, and pickle can "
            "keep it. Or fit again without it, or with a linear model, tree, forest or booster."
        )
