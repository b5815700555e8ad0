"""The protocol: read, split, search, choose, test."""

import dataclasses
import time
from typing import Any

from surefit.api.delivery import refit_on_all_rows, with_claims
from surefit.api.material import prepare
from surefit.api.model import Model
from surefit.api.overlap import remembering
from surefit.api.recording import describe, record
from surefit.api.request import parse_request
from surefit.api.sealing import sealed_rows
from surefit.api.session import open_session
from surefit.api.study import read_study
from surefit.api.testing import measure
from surefit.api.training import train
from surefit.search.spread import learn_spread
from surefit.tables.fingerprint import fingerprint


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
    request = parse_request(options)
    with open_session(request, started) as session:
        study = read_study(data, target, request)
        data_fingerprint = fingerprint(study.table.frame)
        session.open_checkpoint(data_fingerprint, study.target.name)

        training_labels, test_labels = study.split()
        material = prepare(study, training_labels, session.journal)
        test = sealed_rows(study, material, test_labels)
        description, study = describe(study, material), study.without_cells()

        frozen = train(study, material, session, test_rows=len(test.rows) if test else 0)
        spread = None
        if not study.target.classes:
            spread = learn_spread(
                material.dataset, frozen.scored, frozen.outputs, frozen.plan.seed, test is not None
            )

        looks = session.journal.count_look() if session.journal and test else 1
        measurement = measure(study, material, frozen, test)
        refitted = None
        if test and request.validation.protocol == "refit":
            refitted = refit_on_all_rows(material, frozen, test, session)
        measurement = with_claims(measurement, refitted is not None, looks)

        run = record(study, material, description, frozen, spread, measurement, data_fingerprint)
    if refitted is not None:
        run = dataclasses.replace(run, predictor=refitted, training_bound=None)
    elif run.split.protocol == "refit":
        run = dataclasses.replace(run, split=dataclasses.replace(run.split, protocol="holdout"))
    trained_on = [material.train, test] if test and refitted is not None else [material.train]
    return Model(remembering(run, *trained_on), study.metric)
