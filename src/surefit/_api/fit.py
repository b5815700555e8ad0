"""The protocol: read, split, type, check, search and choose, measure, record."""

import time
from typing import Any

from surefit._api.model import Model
from surefit._pipeline.assess import assess
from surefit._pipeline.check import check_data
from surefit._pipeline.config import parse_config
from surefit._pipeline.dependence import find_dependence
from surefit._pipeline.read import Source, read_problem, type_columns
from surefit._pipeline.record import record_run
from surefit._pipeline.select import select_model
from surefit._pipeline.session import open_session
from surefit._pipeline.split import prepare_training_data, read_test_rows, split_rows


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
    config = parse_config(options)
    with open_session(config, started) as session:
        problem = read_problem(data, target, config)
        train_labels, test_labels = split_rows(problem)

        problem = type_columns(problem, train_labels)
        source = Source.of(problem.table)
        session.open_checkpoint(source.fingerprint, problem.target.name)
        dependence = find_dependence(problem, train_labels, session)
        problem = dependence.typed(problem, session.journal)
        training = prepare_training_data(problem, train_labels, session.journal)
        test = read_test_rows(problem, training, test_labels)

        summary = check_data(problem, training, test, dependence, session)
        problem = problem.without_cells()

        test_size = len(test.rows) if test else 0
        selected = select_model(problem, training, session, test_size, dependence.folds)
        assessment = assess(
            problem, training, test, selected, dependence, summary.findings, session
        )
        run = record_run(source, problem, training, summary, selected, assessment)
    return Model(run, problem.metric)
