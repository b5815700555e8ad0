"""The protocol: read, split, search, choose, test."""

import dataclasses
import time
from typing import Any

from surefit._api.model import Model
from surefit._evaluation.overlap import remembering
from surefit._io.frames import fingerprint
from surefit._pipeline.config import parse_config
from surefit._pipeline.measure import measure
from surefit._pipeline.read import read_problem
from surefit._pipeline.record import describe_data, record_run
from surefit._pipeline.refit import refit_on_all_rows, with_claims
from surefit._pipeline.select import select_model
from surefit._pipeline.session import open_session
from surefit._pipeline.split import prepare_training_data, read_test_rows
from surefit._search.error_scale import fit_error_scale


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
        data_fingerprint = fingerprint(problem.table.frame)
        session.open_checkpoint(data_fingerprint, problem.target.name)

        training_labels, test_labels = problem.split()
        training_data = prepare_training_data(problem, training_labels, session.journal)
        test = read_test_rows(problem, training_data, test_labels)
        description, problem = describe_data(problem, training_data), problem.without_cells()

        selected = select_model(
            problem, training_data, session, test_rows=len(test.rows) if test else 0
        )
        error_scale = None
        if not problem.target.classes:
            error_scale = fit_error_scale(
                training_data.dataset,
                selected.scored,
                selected.outputs,
                selected.plan.seed,
                test is not None,
            )

        looks = session.journal.count_look() if session.journal and test else 1
        measurement = measure(problem, training_data, selected, test)
        refitted = None
        if test and config.validation.protocol == "refit":
            refitted = refit_on_all_rows(training_data, selected, test, session)
        measurement = with_claims(measurement, refitted is not None, looks)

        run = record_run(
            problem,
            training_data,
            description,
            selected,
            error_scale,
            measurement,
            data_fingerprint,
        )
    if refitted is not None:
        run = dataclasses.replace(run, predictor=refitted, training_bound=None)
    elif run.split.protocol == "refit":
        run = dataclasses.replace(run, split=dataclasses.replace(run.split, protocol="holdout"))
    trained_on = (
        [training_data.train, test] if test and refitted is not None else [training_data.train]
    )
    return Model(remembering(run, *trained_on), problem.metric)
