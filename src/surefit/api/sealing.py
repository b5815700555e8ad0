"""The test rows: reading them, and checking that they are apart from the training rows."""

import polars as pl

from surefit.api.labelled import Labelled, Labels, read_labelled
from surefit.api.material import Material
from surefit.api.study import Study
from surefit.errors import SurefitError, quoted
from surefit.features.embedding import embed
from surefit.findings.finding import Finding
from surefit.tables.encoding import to_rows


def sealed_rows(study: Study, material: Material, test: Labels | None) -> Labelled | None:
    """Read before the search, so that a fault in a separate table of them costs no time."""
    request, columns = study.request, material.columns
    if request.validation.protocol == "bbc":
        return None
    if test is None:
        source = request.validation.test
        read = read_labelled(source, columns, study.target, study.framing, request.reading)
        _check_apart(study, material.train.labels, read)
    else:
        read = Labelled(to_rows(study.table, columns, test.positions), test)
    return Labelled(embed(read.rows, columns, material.embedders), read.labels, read.group_names)


def shared_groups(study: Study, train: Labels, test: Labelled | None) -> tuple[Finding, ...]:
    """Where time has decided the split, groups may be on both sides of it."""
    if test is None or study.framing.group is None or study.framing.order_by is None:
        return ()
    shared, tested = _groups_in_both(study, train, test)
    message = (
        f'{len(shared):,} of the {tested:,} groups of "{study.framing.group}" in the test period '
        "also have training rows. Time decided the split, so the risk is for later rows of such "
        "groups. For the risk on new groups, leave order_by out."
    )
    return (Finding("shared_groups", study.framing.group, message),) if shared else ()


def _check_apart(study: Study, train: Labels, test: Labelled) -> None:
    times, test_times = train.structure.time, test.labels.structure.time
    if times is not None and test_times is not None:
        late = len(train) - len(train.structure.before(test_times.min()))
        if late:
            raise SurefitError(
                f'By "{study.framing.order_by}", {late:,} training rows are not before the test '
                "rows (and the gap), so the model would train on the future. Remove them, or leave "
                "test out."
            )
    elif study.framing.group and (shared := _groups_in_both(study, train, test)[0]):
        raise SurefitError(
            f'The groups {quoted(shared, most=3)} of "{study.framing.group}" have both training '
            "and test rows, so the test would not be of new groups. Keep each on one side, or "
            "leave test out."
        )


def _groups_in_both(study: Study, train: Labels, test: Labelled) -> tuple[list[str], int]:
    """Their names, and the number of groups among the test rows."""
    assert study.framing.group is not None
    column = study.table.frame[study.framing.group]
    tested = column.gather(test.labels.positions) if test.group_names is None else test.group_names
    sides = [column.gather(train.positions).unique(), tested.unique()]
    if all(side.dtype.is_numeric() for side in sides) and sides[0].dtype != sides[1].dtype:
        sides = [side.cast(pl.Float64) for side in sides]
    trained, names = (set(side.cast(pl.String)) for side in sides)
    return sorted(trained & names), len(names)
