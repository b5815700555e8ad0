"""Exact contributions, for predictors that are a sum on some scale: linear models and boosters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._features.transform import Transform
from surefit._models.boosting.predictors import Booster
from surefit._models.linear.predictors import Linear
from surefit._models.predictors import (
    Blend,
    Calibrate,
    Chain,
    Floor,
    Pipeline,
    Predictor,
    Rescale,
    Reweigh,
    RowPredictor,
    SideBySide,
    StackingHead,
)
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats


@dataclass(frozen=True)
class AdditiveScores:
    """Scores as `base` (scores,) plus `shares` (rows, columns, scores).

    Under the link "probabilities" there is a score for every class, even if there are only two.
    """

    shares: Floats
    base: Floats

    def then(self, factor: float, offset: Floats | float) -> "AdditiveScores":
        return AdditiveScores(factor * self.shares, factor * self.base + offset)


def additive_link(predictor: RowPredictor) -> str | None:
    """The link under which the predictor's scores are a sum over columns, if there is one."""
    if isinstance(predictor, Pipeline):
        core = predictor.core
        if not isinstance(core, Linear | Booster):
            return None
        # A booster's feature of two columns is shared between them. Any other mixture is sampled.
        most = 1 if isinstance(core, Linear) else 2
        is_plain = all(len(set(f.sources)) <= most for f in predictor.transform.features)
        return core.link if is_plain else None
    if isinstance(predictor, Blend | SideBySide):
        links = {additive_link(member) for member in predictor.members}
        # A mean of probabilities is not the probability of a mean of scores.
        is_linear = isinstance(predictor, SideBySide) or len(predictor.members) == 1
        return links.pop() if len(links) == 1 and (is_linear or "identity" in links) else None
    if isinstance(predictor, Chain):
        link = additive_link(predictor.first)
        return link if link and _keeps_sums(predictor.then, link) else None
    return None


def _keeps_sums(step: Predictor, link: str) -> bool:
    if isinstance(step, Reweigh):
        return link == "probabilities" and len(step.present) == len(step.factors)
    kinds = {
        "identity": (Rescale, Floor, StackingHead),
        "exp": (Floor,),
        "probabilities": (Calibrate, StackingHead),
    }
    return isinstance(step, kinds.get(link, ()))


def exact_sums(predictor: RowPredictor, rows: Rows, usual: Rows) -> AdditiveScores:
    """For a predictor that has an `additive_link`. It overlooks floors, which the caller checks."""
    if isinstance(predictor, Pipeline):
        return _core_sums(predictor, rows, usual)
    if isinstance(predictor, Blend):
        return _weighted(predictor.members, np.array(predictor.weights), rows, usual)
    assert isinstance(predictor, Chain)
    first, step = predictor.first, predictor.then
    if isinstance(step, StackingHead):
        members = first.members if isinstance(first, SideBySide) else (first,)
        return _weighted(members, step.weights, rows, usual).then(1.0, step.offsets)
    sums = exact_sums(first, rows, usual)
    if isinstance(step, Calibrate):
        return sums.then(step.sharpness, step.offsets)
    if isinstance(step, Reweigh):
        return sums.then(1.0, np.log(np.maximum(step.factors, 1e-300)))
    if isinstance(step, Rescale):
        return sums.then(step.factor, (1 - step.factor) * step.origin)
    return sums


def _weighted(
    members: tuple[RowPredictor, ...], weights: Floats, rows: Rows, usual: Rows
) -> AdditiveScores:
    total = exact_sums(members[0], rows, usual).then(weights[0], 0.0)
    for member, weight in zip(members[1:], weights[1:], strict=True):
        sums = exact_sums(member, rows, usual)
        total = AdditiveScores(total.shares + weight * sums.shares, total.base + weight * sums.base)
    return total


def _core_sums(pipeline: Pipeline, rows: Rows, usual: Rows) -> AdditiveScores:
    core, x = pipeline.core, pipeline.transform.apply(rows)
    owners = _owners(pipeline.transform, rows.values.shape[1])
    assert isinstance(core, Linear | Booster)
    if isinstance(core, Linear):
        mean = np.asarray(pipeline.transform.apply(usual).mean(axis=0, dtype=np.float64)).ravel()
        slopes = [owners.multiply(weights[:, np.newaxis]).tocsr() for weights in core.weights.T]
        shares = [_dense(x @ slope) - mean @ slope for slope in slopes]
        base = core.scores(mean)
    else:
        by_score = core.contributions(x, pipeline.transform.apply(usual)).swapaxes(0, 1)
        shares = [found[:, :-1] @ owners for found in by_score]
        base = np.array([found[0, -1] for found in by_score])
    if core.link == "probabilities" and len(base) == 1:
        shares, base = [np.zeros_like(shares[0]), *shares], np.append(0.0, base)
    return AdditiveScores(np.stack(shares, axis=2), base)


def _owners(transform: Transform, width: int) -> Any:
    """(features, columns), sparse: the share of each feature that each column answers for."""
    from scipy.sparse import csr_array

    sources = [sorted(set(feature.sources)) for feature in transform.features]
    sizes = np.array([len(each) for each in sources])
    columns = np.array([column for each in sources for column in each], dtype=int)
    parts = (1 / np.repeat(sizes, sizes), columns, np.append(0, np.cumsum(sizes)))
    return csr_array(parts, shape=(len(sources), width))


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
