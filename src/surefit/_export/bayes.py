"""Discriminant analysis and naive Bayes, as operations."""

import numpy as np

from surefit._export import graph as g
from surefit._export.graph import Node, lower
from surefit._export.predictors import softmax
from surefit._models.bayes import predictors as bayes


@lower.register
def _gaussians(model: bayes.Gaussians, x: Node) -> Node:
    held = g.clip(x, -bayes.FARTHEST_JOINT, bayes.FARTHEST_JOINT)
    rotated = (held[np.tile(np.arange(x.width), len(model.means))] - model.means) @ model.axes
    squares = (rotated * rotated) @ (1 / model.variances)[:, :, np.newaxis]
    return softmax(squares / -2 + model._offsets)


@lower.register
def _naive_bayes(model: bayes.NaiveBayes, x: Node) -> Node:
    """Each likelihood gives one or more runs of a term for each class."""
    terms = [g.ZEROS + model.log_priors, *(lower(each, x) for each in model.evidence)]
    return softmax(g.sum_runs(g.join(terms), len(model.log_priors)))


@lower.register
def _normal(evidence: bayes.NormalLikelihood, x: Node) -> Node:
    scaled = (x[evidence.columns] - evidence.center) / evidence.scale
    values = g.fill(g.clip(scaled, -bayes.FARTHEST, bayes.FARTHEST), 0)
    terms = g.join([g.where(g.is_missing(scaled), 0, 1), values, values * values])
    return terms @ np.vstack(evidence._terms)


@lower.register
def _categorical(evidence: bayes.CategoricalLikelihood, x: Node) -> Node:
    levels, shares = (
        np.split(a, evidence.ends[:-1]) for a in (evidence.levels, evidence.log_shares)
    )
    tables = [(keys, each) for keys, table in zip(levels, shares, strict=True) for each in table.T]
    return g.fill(g.lookup(x[np.repeat(evidence.columns, evidence.classes)], tables), 0)


@lower.register
def _multinomial(evidence: bayes.MultinomialLikelihood, x: Node) -> Node:
    return g.fill(x[evidence.columns], 0) @ evidence.log_shares


@lower.register
def _kde(evidence: bayes.KdeLikelihood, x: Node) -> Node:
    places = (x[evidence.columns] - evidence.first_knots) / evidence.spacings
    places = places[np.repeat(np.arange(places.width), evidence.classes)]
    knots = np.arange(evidence.log_densities.shape[1], dtype=float)
    curves = [(knots, each) for table in evidence.log_densities for each in table.T]
    return g.where(g.is_missing(places), 0, g.interpolate(g.fill(places, 0), curves))
