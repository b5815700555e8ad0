"""`surefit.fit`."""

import time
from typing import Any, overload

from surefit._api.model import Model
from surefit._api.multi_target import MultiTargetModel
from surefit._api.x_and_y import resolve_target
from surefit._pipeline.config import parse_config
from surefit._pipeline.protocol import run_protocol
from surefit._pipeline.targets import naming_target, options_by_target
from surefit._utils.errors import SurefitError


@overload
def fit(data: Any, target: str, **options: Any) -> Model: ...
@overload
def fit(data: Any, target: Any, **options: Any) -> Any: ...
def fit(data: Any, target: Any, **options: Any) -> Model | MultiTargetModel:
    """Find the best predictor of a column that the time allows, and test it.

    Test rows are set aside first. Every choice is made by cross-validation on the rest, and the
    frozen predictor is scored once.

    Parameters
    ----------
    data : path, polars or pandas frame, Arrow table, list of dicts, or dict of lists
        The table. With the target's values apart, also an array or a sparse matrix.
    target : str, list of str, or the values themselves
        The column to predict, or several columns. Or a vector with a value for each row, or a
        frame or an array with a column for each target.
    **options
        Such as ``budget`` (seconds for the whole call; 60), ``trials`` (a number of candidates in
        place of the clock), ``metric``, ``methods``, ``group``, ``order_by`` and ``costs``.
        docs/options.md lists them all, as does ``surefit fit --help``.

    Returns
    -------
    Model, or MultiTargetModel for a list of names or several columns of values

    Raises
    ------
    SurefitError
        If the table or an option is at fault.

    Examples
    --------
    >>> import surefit
    >>> table = {"hours": [i % 50 / 5 for i in range(200)]}
    >>> marks = [hours + i % 7 for i, hours in enumerate(table["hours"])]
    >>> table["passed"] = ["yes" if mark > 8 else "no" for mark in marks]
    >>> model = surefit.fit(table, target="passed", trials=2)
    >>> model.predict({"hours": [1.0, 9.0]}).tolist()
    ['no', 'yes']
    >>> model.risk.metric, model.risk.rows
    ('log_loss', 40)
    """
    return fit_since(time.monotonic(), data, target, options)


def fit_since(
    started: float, data: Any, target: Any, options: dict[str, Any]
) -> Model | MultiTargetModel:
    """`fit`, with a budget that began at `started` on `time.monotonic`."""
    data, target = resolve_target(data, target)
    names = target if isinstance(target, list) else [target]
    if not names:
        raise SurefitError("The list of targets is empty. Name a column to predict.")
    configs = {}
    for name, own in zip(names, options_by_target(options, names), strict=True):
        with naming_target(name, len(names), {}):
            configs[name] = parse_config(own)
    models = [Model(*result) for result in run_protocol(data, configs, started)]
    return MultiTargetModel(models) if isinstance(target, list) else models[0]
