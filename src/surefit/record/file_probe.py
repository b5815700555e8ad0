"""Each stored part checks itself. Whether they fit each other shows when a few rows go through."""

import numpy as np

from surefit.codec import DamagedError, require
from surefit.errors import SurefitError
from surefit.record.run import Run
from surefit.tables.rows import Rows

# An ordinary number or date, which no table of levels reaches if it is mistaken for a category.
_LARGE = 20_000.0


def probe(run: Run) -> None:
    """Raise a `DamagedError` if the model cannot predict."""
    if run.embedders:
        # These need pretrained models, and loading must neither fetch nor wait for one.
        return
    try:
        with np.errstate(all="ignore"):
            # An array with a stray axis can broadcast against one number of rows, but not two.
            rows = _rows(run)
            _predict(run, rows)
            _predict(run, rows.take(slice(1)))
    except (DamagedError, MemoryError):
        raise
    except (ImportError, OSError, SurefitError):
        # A library that this machine lacks bars predicting, but not reading the results.
        return
    except Exception as error:
        raise DamagedError("its parts do not fit together") from error


def _rows(run: Run) -> Rows:
    """Two rows, with the first and the last level of each category."""
    values = np.zeros((2, len(run.columns)))
    values[1] = [len(column.levels) - 1 if column.levels else _LARGE for column in run.columns]
    texts = {}
    for position, column in enumerate(run.columns):
        if column.kind == "text":
            texts[column.name] = np.array(["some text", None], dtype=object)
        if column.kind == "text" or (column.kind == "category" and not column.levels):
            values[:, position] = np.nan
    return Rows(values, texts)


def _predict(run: Run, rows: Rows) -> None:
    outputs = run.outputs(rows)
    classes = len(run.target.classes)
    require(outputs.shape == (len(rows), max(1, classes)), "its outputs do not fit its target")
    require(run.baseline_outputs.shape == outputs[0].shape, "its baseline does not fit its target")
    if run.decision:
        require(run.decision.decide(outputs).max() < classes, "its decision names no class")
    if run.spread:
        run.spread.widths(rows, outputs)
