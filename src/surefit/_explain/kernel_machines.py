"""What one kernel machine shows of itself: support vectors, margin and predictive variance."""

from typing import Any

import numpy as np
import polars as pl

from surefit._evaluation.given_rows import GivenRows
from surefit._features.embedding import embed
from surefit._models.kernel.predictors import KernelExpansion
from surefit._models.predictors import Floor, Pipeline, unchained
from surefit._record.run import Run
from surefit._schema.columns import TEXT_KINDS, Rows
from surefit._schema.encoding import to_frame
from surefit._schema.targets import labels_of
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError


def _lone_machine(run: Run, method: str, wanted: str, part: str) -> KernelExpansion:
    """The model's one kernel machine, which must have the field `part`."""
    remedy = f'Fit one with methods=["{method}"] and choose="best", which keeps training rows.'
    machines = [core for core in run.predictor.cores() if isinstance(core, KernelExpansion)]
    if machines and not any(machine.holds_rows for machine in machines):
        raise SurefitError(
            f"This model's kernel machines hold centres, each a mean of five rows, in place of "
            f"the rows, so it has no {wanted}. {remedy}"
        )
    if not machines or not isinstance(unchained(run.predictor)[0], Pipeline):
        raise SurefitError(f"This model is not one {method}, so it has no {wanted}. {remedy}")
    if getattr(machines[0], part) is None:
        raise SurefitError(
            f"Only a {method} that is fitted exactly, without landmarks or patches, has its "
            f"{wanted}. {remedy}"
        )
    return machines[0]


def _signs(run: Run) -> dict[Any, float]:
    """For each of a classifier's machines, the class that it picks out, and which side that is."""
    classes, positive = run.target.classes, run.framing.positive
    if len(classes) == 2:
        return {classes[positive]: 2.0 * positive - 1}
    return dict.fromkeys(classes, 1.0)


def support_vectors(run: Run) -> pl.DataFrame:
    machine, support = _lone_machine(run, "svm", "support vectors", "dual"), run.support
    if support is None:
        raise SurefitError(
            "This SVM was not fitted to exactly the training rows, so its support vectors cannot "
            'be traced to them. Fit it with resample="none", and without protocol="refit".'
        )
    shown = [j for j, column in enumerate(run.columns) if column.kind not in TEXT_KINDS]
    frame = to_frame(Rows(support.values[:, shown]), [run.columns[j] for j in shown])
    truth = labels_of(run.target, support.y) if run.target.classes else support.y
    signs = _signs(run) or {"": 1.0}
    names = ["multiplier"] if len(signs) == 1 else [f"multiplier_{label}" for label in signs]
    multipliers = machine.coefficients * list(signs.values())
    own = [pl.Series(name, values) for name, values in zip(names, multipliers.T, strict=True)]
    table = [*frame, pl.Series(run.target.name, truth.tolist())]
    taken = {series.name for series in table}
    row, *own = (
        series.alias(f"({series.name})") if series.name in taken else series
        for series in (pl.Series("row", support.positions), *own)
    )
    return pl.DataFrame([row, *table, *own]).sort(row.name)


def margin(run: Run) -> float | dict[Any, float]:
    if not run.target.classes:
        raise SurefitError("A margin lies between classes. For a number, see support_vectors().")
    norms = _lone_machine(run, "svm", "margin", "dual").norms()
    if norms is None:
        raise SurefitError("The tanh kernel has no norm, and so no margin. Use another kernel.")
    margins = np.divide(1, norms, out=np.full(len(norms), np.inf), where=norms > 0).tolist()
    return margins[0] if len(margins) == 1 else dict(zip(_signs(run), margins, strict=True))


def predictive_variance(given: GivenRows, noise: bool) -> Floats:
    run = given.run
    machine = _lone_machine(run, "gaussian_process", "predictive variance", "prior")
    pipeline, links = unchained(run.predictor)
    if not all(isinstance(link, Floor) for link in links):
        raise SurefitError(
            "This Gaussian process learnt a transformed target, so its variance is on another "
            'scale. Fit it with the setting "target_transform": "none", or use predict_interval.'
        )
    assert isinstance(pipeline, Pipeline)
    assert machine.prior is not None
    x = pipeline.transform.apply(embed(given.rows, run.columns, run.embedders))
    return machine.variance(x) + noise * machine.prior.signal * machine.prior.noise
