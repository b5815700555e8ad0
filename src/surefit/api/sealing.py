"""The test rows: reading them, and checking that they are apart from the training rows."""

import polars as pl

from surefit.api.labelled import LabelledRows, Labels, read_labelled
from surefit.api.material import TrainingData
from surefit.api.study import Problem
from surefit.errors import SurefitError, quoted
from surefit.features.embedding import embed
from surefit.findings.finding import Finding
from surefit.tables.encoding import to_rows


def read_test_rows(
    problem: Problem, training_data: TrainingData, test: Labels | None
) -> LabelledRows | None:
    """Read before the search, so that a fault in a separate table of them costs no time."""
    config, columns = problem.config, training_data.columns
    if config.validation.protocol == "bbc":
        return None
    if test is None:
        source = config.validation.test
        read = read_labelled(source, columns, problem.target, problem.framing, config.reading)
        _check_apart(problem, training_data.train.labels, read)
    else:
        read = LabelledRows(to_rows(problem.table, columns, test.positions), test)
    return LabelledRows(
        embed(read.rows, columns, training_data.embedders), read.labels, read.group_names
    )


def shared_groups(
    problem: Problem, train: Labels, test: LabelledRows | None
) -> tuple[Finding, ...]:
    """Where time has decided the split, groups may be on both sides of it."""
    if test is None or problem.framing.group is None or problem.framing.order_by is None:
        return ()
    shared, tested = _groups_in_both(problem, train, test)
    message = (
        f'{len(shared):,} of the {tested:,} groups of "{problem.framing.group}" in the test period '
        "also have training rows. Time decided the split, so the risk is for later rows of such "
        "groups. For the risk on new groups, leave order_by out."
    )
    return (Finding("shared_groups", problem.framing.group, message),) if shared else ()


def _check_apart(problem: Problem, train: Labels, test: LabelledRows) -> None:
    times, test_times = train.structure.time, test.labels.structure.time
    if times is not None and test_times is not None:
        late = len(train) - len(train.structure.before(test_times.min()))
        if late:
            raise SurefitError(
                f'By "{problem.framing.order_by}", {late:,} training rows are not before the test '
                "rows (and the gap), so the model would train on the future. Remove them, or leave "
                "test out."
            )
    elif problem.framing.group and (shared := _groups_in_both(problem, train, test)[0]):
        raise SurefitError(
            f'The groups {quoted(shared, most=3)} of "{problem.framing.group}" have both training '
            "and test rows, so the test would not be of new groups. Keep each on one side, or "
            "leave test out."
        )


def _groups_in_both(problem: Problem, train: Labels, test: LabelledRows) -> tuple[list[str], int]:
    """Their names, and the number of groups among the test rows."""
    assert problem.framing.group is not None
    column = problem.table.frame[problem.framing.group]
    tested = column.gather(test.labels.positions) if test.group_names is None else test.group_names
    sides = [column.gather(train.positions).unique(), tested.unique()]
    if all(side.dtype.is_numeric() for side in sides) and sides[0].dtype != sides[1].dtype:
        sides = [side.cast(pl.Float64) for side in sides]
    trained, names = (set(side.cast(pl.String)) for side in sides)
    return sorted(trained & names), len(names)
