"""Standard errors for a lone linear model, from rows that did not choose its terms."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import scipy

from surefit._evaluation.labelled import LabelledRows
from surefit._features.base import sample_of
from surefit._features.transform import Transform
from surefit._models.linear.predictors import Linear, as_linear, coefficients_of
from surefit._models.registry import BASELINE
from surefit._pipeline.assess import Assessment
from surefit._pipeline.select import SelectedModel
from surefit._record.inside import CoefficientInference
from surefit._record.run import Run
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import quoted
from surefit._utils.privacy import FEWEST_SHARING
from surefit.stats._glm import GlmFit
from surefit.stats._outcomes import TIME_BLOCKS

# Every interval but that of plain least squares is right only in large samples.
ROWS_PER_TERM = 5
FEWEST_CLUSTERS = 5
# Rows times terms squared: about a tenth of a second a step.
MOST_WORK = 3e9
# A delivered coefficient within so many standard errors of the likeliest one is that one.
SAME = 0.02
SAMPLED_ROWS = 5000
_UNPENALISED = 'methods={"linear": {"penalty": 0}}'


class _UnavailableError(Exception):
    """Its message completes "There are no standard errors:"."""


def infer_coefficients(
    run: Run, train: LabelledRows, selected: SelectedModel, assessment: Assessment
) -> CoefficientInference | None:
    if coefficients_of(run.predictor, run.target.classes, ()) is None:
        return None
    try:
        return _infer(run, train, selected, assessment)
    except _UnavailableError as reason:
        return CoefficientInference(f"There are no standard errors: {reason}.")


def _infer(
    run: Run, train: LabelledRows, selected: SelectedModel, assessment: Assessment
) -> CoefficientInference:
    found = as_linear(run.predictor)
    if found is None:
        raise _UnavailableError(
            "they are not worked out for a polynomial. Add its terms as columns"
        )
    if len(run.target.classes) > 2:
        raise _UnavailableError(
            "with more than two classes, only differences of coefficients count"
        )
    if assessment.columns:
        raise _UnavailableError(
            f"rows that share {quoted(list(assessment.columns.values()))} are related. Name that "
            "column in group or order_by"
        )
    if assessment.refitted:
        raise _UnavailableError('they are not worked out under protocol="refit"')
    if run.metric().training_loss.level is not None:
        raise _UnavailableError("they describe a mean, and this metric asks for a quantile")
    terms = _Terms(run, found[0], *_with_references(run, *found, train))
    if _nothing_was_chosen(selected, *found):
        own = terms.fitted_to(train, is_held_out=False)
        assert own.estimates is not None
        assert own.std_errors is not None
        delivered = terms.in_table_units() @ terms.delivered
        distance = np.abs(own.estimates - delivered) - 1e-9 * np.abs(delivered)
        if not (distance > SAME * own.std_errors).any():
            return own
    if run.split.protocol == "bbc":
        raise _UnavailableError(
            "a penalty or a choice of terms shaped these coefficients, and no rows were held out. "
            f"Fit with {_UNPENALISED}"
        )
    return terms.fitted_to(assessment.tested.on, is_held_out=True)


def _nothing_was_chosen(selected: SelectedModel, transform: Transform, linear: Linear) -> bool:
    attempt, *_ = selected.selection.weights
    candidates = sum(entry.method != BASELINE for entry in selected.log.entries)
    has_one_point = len(attempt.settings.get(attempt.method.path_setting or "") or ()) == 1
    return candidates == 1 and has_one_point and not transform.steps and bool(linear.weights.all())


def _with_references(
    run: Run, transform: Transform, linear: Linear, train: LabelledRows
) -> tuple[Linear, list[str]]:
    """The same model, with no weight on the commonest level of a category that weighs them all.

    Such levels add up to the intercept, so rows can only tell their differences.
    """
    indicators = defaultdict(list)
    for position in np.flatnonzero(linear.weights):
        feature = transform.features[position]
        if feature.kind == "binary" and run.columns[feature.sources[0]].kind == "category":
            indicators[feature.sources].append(position)
    weights, intercept, names = linear.weights.copy(), linear.intercept.copy(), []
    x = transform.apply(train.rows.take(sample_of(len(train.rows), SAMPLED_ROWS)))
    for positions in indicators.values():
        if (x[:, positions].sum(axis=1) == 1).all():
            reference = positions[x[:, positions].sum(axis=0).argmax()]
            intercept += linear.weights[reference]
            weights[positions] -= linear.weights[reference]
            names.append(transform.features[reference].name)
    return Linear(weights, intercept, linear.link), names


@dataclass(frozen=True)
class _Terms:
    """The intercept, and the features whose weight is not zero."""

    run: Run
    transform: Transform
    linear: Linear
    references: list[str]

    @property
    def used(self) -> Ints:
        return np.flatnonzero(self.linear.weights)

    @property
    def delivered(self) -> Floats:
        return np.append(self.linear.intercept, self.linear.weights[self.used])

    def in_table_units(self) -> Floats:
        """The matrix from the terms' weights to every coefficient. An unused term's row is 0."""
        contrasts = np.zeros((1 + len(self.linear.weights), 1 + len(self.used)))
        contrasts[0, 0] = 1
        for place, position in enumerate(self.used, 1):
            feature = self.transform.features[position]
            center, scale = (feature.center, feature.scale) if feature.linear else (0.0, 1.0)
            contrasts[[0, 1 + position], place] = -center / scale, 1 / scale
        is_reversed = self.run.target.classes and not self.run.framing.positive
        return -contrasts if is_reversed else contrasts

    def fitted_to(self, labelled: LabelledRows, *, is_held_out: bool) -> CoefficientInference:
        labels, link, count = labelled.labels, self.linear.link, len(self.delivered)
        rows = f"{len(labels):,} {'test' if is_held_out else 'training'} rows"
        is_robust = is_held_out or link == "exp" or bool(self.run.framing.exposure)
        clusterings, kind = _clusterings(labelled, is_robust=is_robust)
        is_exact = link == "identity" and not clusterings
        if len(labels) < (count + FEWEST_SHARING if is_exact else ROWS_PER_TERM * count):
            remedy = f". Hold out more with test, or fit with {_UNPENALISED}" * is_held_out
            raise _UnavailableError(f"the {rows} are too few for {count:,} terms{remedy}")
        if len(labels) * count**2 > MOST_WORK or count * len(self.linear.weights) > 1e7:
            raise _UnavailableError(f"{count:,} terms on {rows} would take too long")
        x = self.transform.apply(labelled.rows)[:, self.used]
        x = np.column_stack([np.ones(len(labels)), x if isinstance(x, np.ndarray) else x.toarray()])
        # Unscaled features, as under "numbers": "imputed", would hide each other's information.
        sizes = np.sqrt(np.square(x).mean(axis=0))
        sizes[sizes == 0] = 1
        start = self.delivered * sizes if link == "exp" else np.zeros(count)
        y, weight = labels.y.astype(float), labels.weight
        if self.run.framing.exposure:
            exposure = labelled.rows.values[:, -1]
            y, weight = y / exposure, exposure * (1.0 if weight is None else weight)
        fit = GlmFit.of(x / sizes, y, weight, link, start)
        contrasts = self.in_table_units() / sizes
        known = np.zeros(len(contrasts), bool)
        known[np.append(0, 1 + self.used)] = np.append(True, _is_common(x[:, 1:]))
        if fit is None or not (known := known & fit.determines(contrasts)).any():
            raise _UnavailableError(f"the terms separate the targets of the {rows}")
        freedom: float = min([fit.freedom, *(int(each.max()) for each in clusterings)])
        freedom = freedom if is_exact or clusterings else math.inf
        errors = np.full(len(known), np.nan)
        errors[known] = fit.std_errors(contrasts[known], clusterings)
        note = _note(rows, kind, self.run.framing.level, is_held_out)
        if self.references:
            note += f" A level's estimate is its difference from {quoted(self.references)}."
        if known.sum() < count:
            note += (
                " A term has none if other terms add up to it, if it separates the targets, or if "
                f"under {FEWEST_SHARING} of those rows have it."
            )
        return CoefficientInference(
            note,
            np.where(known, contrasts @ fit.coefficients, np.nan),
            errors,
            float(scipy.special.stdtrit(freedom, (1 + self.run.framing.level) / 2)),
            link == "probabilities",
        )


def _is_common(x: Floats) -> Floats:
    """The estimate of a term that sets a few rows apart would tell their targets."""
    return np.asarray((x != np.median(x, axis=0)).sum(axis=0) >= FEWEST_SHARING)


def _clusterings(labelled: LabelledRows, *, is_robust: bool) -> tuple[list[Ints], str]:
    """What the errors are summed within, and their kind in words."""
    labels = labelled.labels
    group, time = labels.structure.group, labels.structure.time
    keys = {} if group is None else {"group": group}
    if time is not None:
        # The rows are in order, and those of one time stay together.
        keys["block of time"] = np.searchsorted(time, time) * TIME_BLOCKS // len(time)
    clusterings: list[Ints] = [np.unique(key, return_inverse=True)[1] for key in keys.values()]
    if any(each.max() + 1 < FEWEST_CLUSTERS for each in clusterings):
        raise _UnavailableError(f"the rows have under {FEWEST_CLUSTERS} groups or times")
    if clusterings:
        return clusterings, f"errors clustered by {' or by '.join(keys)}"
    if is_robust or labels.weight is not None:
        return [np.arange(len(labels))], "robust errors"
    return [], "errors that take the model's form to be right"


def _note(rows: str, kind: str, level: float, is_held_out: bool) -> str:
    intervals = f"{100 * level:g}% intervals from {kind}"
    if not is_held_out:
        return f"These are from an unpenalised fit to the {rows}, with {intervals}."
    return (
        "The coefficients were shrunk, selected or adjusted, so no interval is centred on them. "
        f"The estimates are from the same terms fitted again, unpenalised, to the {rows}, with "
        f"{intervals}. Each describes its term beside these terms only, and is not what the model "
        "predicts with."
    )
