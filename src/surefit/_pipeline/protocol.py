"""The protocol: read, split, type, check, search and choose, measure, record."""

from typing import Any

from surefit._pipeline.assess import assess
from surefit._pipeline.check import check_data
from surefit._pipeline.config import RunConfig
from surefit._pipeline.dependence import find_dependence
from surefit._pipeline.read import Source, read_problem, type_columns
from surefit._pipeline.record import out_of_fold, record_run
from surefit._pipeline.select import select_model
from surefit._pipeline.session import open_session
from surefit._pipeline.split import prepare_training_data, read_test_rows, split_rows
from surefit._record.run import Run
from surefit._record.unsaved import Unsaved


def run_protocol(data: Any, target: str, config: RunConfig, started: float) -> tuple[Run, Unsaved]:
    """The budget began at `started`, on `time.monotonic`."""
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
    own = (problem.metric, config.problem.metric) if run.framing.custom_metric else ()
    return run, Unsaved(out_of_fold(problem, training, selected), *own)
