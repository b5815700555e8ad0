"""The ways to combine predictors, the links, and linear models and trees, as operations."""

from functools import reduce
from operator import mul

import numpy as np

from surefit._export import graph as g
from surefit._export.features import factors_of
from surefit._export.graph import Node, lower
from surefit._models import predictors as shapes
from surefit._models.fairness.predictors import FairnessTilt
from surefit._models.linear import predictors as linear
from surefit._models.predictors import TINY
from surefit._models.trees import predictors as trees


def softmax(scores: Node) -> Node:
    shares = g.exp(scores - g.row_max(scores))
    return shares / g.row_sum(shares)


def probabilities(scores: Node) -> Node:
    """From a score per class, or from the log-odds of the second of two."""
    return softmax(scores * [0, 1] if scores.width == 1 else scores)


@lower.register
def _pipeline(pipeline: shapes.Pipeline, rows: Node) -> Node:
    return lower(pipeline.core, lower(pipeline.transform, rows))


@lower.register
def _chain(chain: shapes.Chain, rows: Node) -> Node:
    return lower(chain.then, lower(chain.first, rows))


@lower.register
def _per_exposure(count: shapes.PerExposure, rows: Node) -> Node:
    """An exported model cannot refuse a row, so one without an exposure gets no prediction."""
    return g.where(rows[-1] > 0, rows[-1] * lower(count.rate, rows), np.nan)


@lower.register
def _blend(blend: shapes.Blend, rows: Node) -> Node:
    pairs = zip(blend.weights, blend.members, strict=True)
    members = [weight * lower(member, rows) for weight, member in pairs]
    return g.sum_runs(g.join(members), members[0].width)


@lower.register
def _side_by_side(ensemble: shapes.SideBySide, rows: Node) -> Node:
    return g.join(lower(member, rows) for member in ensemble.members)


@lower.register
def _stacking_head(head: shapes.StackingHead, x: Node) -> Node:
    outputs = len(head.offsets)
    terms = x if outputs == 1 else g.log(g.clip(x, TINY))
    scores = g.sum_runs(terms * np.repeat(head.weights, outputs), outputs) + head.offsets
    return scores if outputs == 1 else softmax(scores)


@lower.register
def _constant(constant: shapes.Constant, x: Node) -> Node:
    return g.ZEROS + constant.outputs


@lower.register
def _reweigh(link: shapes.Reweigh, x: Node) -> Node:
    places = np.full(len(link.factors), x.width)
    places[link.present] = np.arange(x.width)
    shares = g.join([g.clip(x, TINY), g.ZEROS + link.floor])[places] * link.factors
    return shares / g.row_sum(shares)


@lower.register
def _calibrate(link: shapes.Calibrate, x: Node) -> Node:
    return softmax(link.sharpness * g.log(g.clip(x, TINY)) + link.offsets)


@lower.register
def _fairness_tilt(tilt: FairnessTilt, x: Node) -> Node:
    shift = g.sum_runs(x[:2] * (x[2:] @ tilt.multipliers.T), 1)
    return softmax(g.log(g.clip(x[:2], TINY)) + shift * [0, 1])


@lower.register
def _untransform(link: shapes.Untransform, x: Node) -> Node:
    held = g.clip(x, link.low, link.high)
    return (g.exp(held) if link.transform == "log" else held * held) - link.shift


@lower.register
def _floor(link: shapes.Floor, x: Node) -> Node:
    return g.clip(x, link.least)


@lower.register
def _clip(link: shapes.Clip, x: Node) -> Node:
    return g.clip(x, link.least, link.most)


@lower.register
def _rescale(link: shapes.Rescale, x: Node) -> Node:
    return link.origin + link.factor * (x - link.origin)


@lower.register
def _linear(model: linear.Linear, x: Node) -> Node:
    scores = x @ model.weights + model.intercept
    if model.link == "identity":
        return scores
    if model.link == "probabilities":
        return probabilities(scores)
    if model.link == "probit":
        from scipy.special import log_ndtr

        # ONNX Runtime and SQLite have no error function of doubles. This is right to 2e-7.
        knots = np.linspace(-12, 6, 18_001)
        logarithms = g.interpolate(scores * [-1, 1], [(knots, log_ndtr(knots))] * 2)
        return g.clip(g.exp(logarithms), 1e-30)
    sign = -1 if model.link == "loglog" else 1
    rates = g.exp(g.clip(sign * scores, -linear.LARGEST_EXPONENT, linear.LARGEST_EXPONENT))
    if model.link == "exp":
        return rates
    none = g.exp(-1 * rates)
    some = g.where(rates < 1e-8, rates, 1 - none)
    return g.clip(g.join([none, some][::sign]), 1e-30)


@lower.register
def _polynomial(model: linear.Polynomial, x: Node) -> Node:
    held = g.clip(x, -linear.LARGEST_FACTOR, linear.LARGEST_FACTOR)
    return lower(model.linear, reduce(mul, factors_of(held, model.factors)))


@lower.register
def _tree(whole: trees.Tree, x: Node) -> Node:
    tree = whole.compact()
    scores = [(np.arange(len(each.scores)), each.scores) for each in tree.recoded]
    recoded = g.lookup(x[[each.feature for each in tree.recoded]], scores)
    inputs = g.join([x[tree.features], recoded])
    leaves, outputs = tree.values[tree.splits.count :], tree.values.shape[1]
    if tree.linear:
        slopes = tree.linear.slopes[tree.splits.count :]
        leaves = np.hstack([leaves, slopes.reshape(len(leaves), -1)])
    reached = g.tree_sums(inputs if inputs.width else g.ZEROS, tree.splits, leaves, leaves.shape[1])
    if not (models := tree.linear):
        return reached
    held = g.fill(g.clip(x[models.features], models.low, models.high) - models.center, 0)
    terms = g.join([g.ZEROS + 1, held])[np.repeat(np.arange(held.width + 1), outputs)]
    sums = g.sum_runs(reached * terms, outputs)
    return probabilities(sums) if tree.classifies else sums


@lower.register
def _forest(whole: trees.Forest, x: Node) -> Node:
    forest = whole.compact()
    totals = g.tree_sums(x, forest.splits, forest.values, len(forest.base))
    scores = forest.base + forest.scale * totals
    if forest.link == "probabilities":
        return probabilities(scores)
    if forest.link == "shares":
        return scores / g.row_sum(scores)
    return g.exp(g.clip(scores, high=700)) if forest.link == "exp" else scores


@lower.register
def _median_of_trees(whole: trees.MedianOfTrees, x: Node) -> Node:
    forest, count = whole.compact(), len(whole.weights)
    votes = g.tree_sums(x, forest.splits, forest.values, count)
    each, other = np.divmod(np.arange(count * count), count)
    below = g.where(votes[other] <= votes[each], 1, 0) @ forest.weights[:, np.newaxis]
    enough = g.where(below >= forest.weights.sum() / 2, votes, g.LARGEST)
    return -1 * g.row_max(-1 * enough)[0]
