"""`surefit.fit`."""

import time
from typing import Any

from surefit._api.model import Model
from surefit._pipeline.config import parse_config
from surefit._pipeline.protocol import run_protocol


def fit(data: Any, target: str, **options: Any) -> Model:
    """Find the best predictor of a column that the time allows, and test it.

    Test rows are set aside first. Every choice is made by cross-validation on the rest, and the
    frozen predictor is scored once.

    Parameters
    ----------
    data : path, polars or pandas frame, Arrow table, list of dicts, or dict of lists
        The table.
    target : str
        The column to predict.
    **options
        Such as ``budget`` (seconds for the whole call; 60), ``trials`` (a number of candidates in
        place of the clock), ``metric``, ``methods``, ``group``, ``order_by`` and ``costs``.
        docs/options.md lists them all, as does ``surefit fit --help``.

    Returns
    -------
    Model

    Raises
    ------
    SurefitError
        If the table or an option is at fault.

    Examples
    --------
    >>> import surefit
    >>> table = {"hours": [i % 50 / 5 for i in range(200)]}
    >>> table["passed"] = ["yes" if hours > 5 else "no" for hours in table["hours"]]
    >>> model = surefit.fit(table, target="passed", trials=2)
    >>> model.predict({"hours": [1.0, 9.0]}).tolist()
    ['no', 'yes']
    >>> model.risk.metric, model.risk.rows
    ('log_loss', 40)
    """
    return fit_since(time.monotonic(), data, target, options)


def fit_since(started: float, data: Any, target: str, options: dict[str, Any]) -> Model:
    """`fit`, with a budget that began at `started` on `time.monotonic`."""
    return Model(*run_protocol(data, target, parse_config(options), started))
