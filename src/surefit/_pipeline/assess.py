"""All that is measured of the selected model, and which of it is stated as its risk."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from surefit._evaluation.labelled import LabelledRows
from surefit._finding import Finding, warn_of
from surefit._models.predictors import RowPredictor
from surefit._models.quantiles import Quantiles
from surefit._pipeline.all_rows import refit_on_all_rows
from surefit._pipeline.check import leaking
from surefit._pipeline.dependence import Dependence, Use
from surefit._pipeline.measure import Measurement, measure
from surefit._pipeline.other_uses import measure_uses
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel
from surefit._pipeline.session import Session
from surefit._pipeline.split import TrainingData
from surefit._utils.errors import quoted
from surefit.stats._claims import population
from surefit.stats._outcomes import LATER
from surefit.stats._risk import Risk, with_caveats


@dataclass(frozen=True, eq=False)
class Assessment:
    # The first is the use that the test rows stand for.
    by_use: dict[str, Measurement]
    metric: str
    # For the other uses, the column that names the subject or the time.
    columns: dict[str, str]
    # The predictor to deliver, where it was trained again with the test rows.
    refitted: RowPredictor | None
    quantiles: Quantiles | None

    @property
    def tested(self) -> Measurement:
        return next(iter(self.by_use.values()))

    @property
    def stated(self) -> Measurement:
        """That of the least favourable use."""

        def badness(measurement: Measurement) -> float:
            risk = measurement.risks[self.metric]
            loss = -risk.estimate if risk.higher_is_better else risk.estimate
            return -math.inf if math.isnan(loss) else loss

        return max(self.by_use.values(), key=badness)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(dict.fromkeys((*self.tested.findings, *self.stated.findings)))


def assess(
    problem: Problem,
    training_data: TrainingData,
    test: LabelledRows | None,
    selected: SelectedModel,
    dependence: Dependence,
    findings: Sequence[Finding],
    session: Session,
) -> Assessment:
    looks = session.journal.count_look() if session.journal and test else 1
    tested = measure(problem, training_data.train, selected, test)
    others = measure_uses(problem, training_data, selected, dependence.uses, tested, session)
    refitted, quantiles = None, selected.quantiles
    if test and problem.config.validation.protocol == "refit":
        refitted = refit_on_all_rows(training_data, selected, test, session)
        if refitted and quantiles:
            parts = selected.parts
            quantiles = quantiles.retrained(
                [
                    refit_on_all_rows(data, own, test, session) or own.predictor
                    for data, own in parts
                ]
            )
    by_use = {problem.framing.use: tested if refitted is None else _as_sibling(tested), **others}
    caveats = _caveats([u for u in dependence.uses if u.name not in others], findings, looks)
    if problem.config.recipe:
        caveats.append(
            "its recipe was chosen on an earlier table, which flatters it a little if these rows "
            "were trained on there"
        )
    assessment = Assessment(
        {
            use: _reworded(measurement, lambda risk: with_caveats(risk, *caveats))
            for use, measurement in by_use.items()
        },
        problem.metric.name,
        {use.name: use.key.column for use in dependence.uses if use.name in others},
        refitted,
        quantiles,
    )
    warn_of(assessment.findings)
    return assessment


def _as_sibling(measurement: Measurement) -> Measurement:
    """Once the model has been trained again, what was measured is no longer its own risk."""

    def reworded(risk: Risk) -> Risk:
        claim = (
            f"{'Interval' if risk.exact else 'Approximate interval'} for a sibling trained "
            f"without the test rows, on {population(measurement.outcomes)}; the delivered "
            "predictor is untested."
        )
        return dataclasses.replace(risk, claim=claim)

    return _reworded(measurement, reworded)


def _caveats(unmeasured: list[Use], findings: Sequence[Finding], looks: int) -> list[str]:
    caveats = [
        f"it does not hold for {'later' if use.name == LATER else 'new'} values of "
        f'"{use.key.column}", which there was no time to measure'
        for use in unmeasured
    ]
    if leaks := leaking(findings):
        caveats.append(
            f"it holds only if {quoted(leaks, 3)}, a suspected leak, is known in advance"
        )
    if looks > 1:
        caveats.append(
            f"these test rows have been looked at {looks} times, and it does not hold if an "
            "earlier result led to this run"
        )
    return caveats


def _reworded(measurement: Measurement, reworded: Callable[[Risk], Risk]) -> Measurement:
    risks = {name: reworded(risk) for name, risk in measurement.risks.items()}
    novel_risk = measurement.novel_risk and reworded(measurement.novel_risk)
    return dataclasses.replace(measurement, risks=risks, novel_risk=novel_risk)
