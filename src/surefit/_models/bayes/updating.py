"""Naive Bayes learns more by adding to its counts, which its shares and its rows give back."""

import dataclasses

import numpy as np

from surefit._models.bayes.predictors import (
    FARTHEST,
    CategoricalLikelihood,
    KdeLikelihood,
    Likelihood,
    MultinomialLikelihood,
    NaiveBayes,
    NormalLikelihood,
    dense_columns,
)
from surefit._models.bayes.solvers import ClassLabels, WordCounts
from surefit._models.lesson import Lesson
from surefit._utils.arrays import Floats, Matrix

METHODS = ("naive_bayes",)


def update_naive_bayes(bayes: NaiveBayes, lesson: Lesson) -> NaiveBayes:
    if any(isinstance(each, KdeLikelihood) for each in bayes.evidence):
        return bayes
    labels = ClassLabels(lesson.y, lesson.weight, len(bayes.log_priors))
    earlier = lesson.earlier * np.exp(bayes.log_priors)
    totals = earlier + labels.totals
    evidence = tuple(_updated(each, lesson.x, labels, earlier) for each in bayes.evidence)
    return NaiveBayes(np.log(totals / totals.sum()), evidence)


def _updated(old: Likelihood, x: Matrix, labels: ClassLabels, earlier: Floats) -> Likelihood:
    """`earlier` is the number of old rows in each class."""
    if isinstance(old, NormalLikelihood):
        return _normal(old, x, labels, earlier)
    if isinstance(old, CategoricalLikelihood):
        return _categorical(old, x, labels, earlier)
    assert isinstance(old, MultinomialLikelihood)
    new = WordCounts(x, old.columns.tolist(), labels).counts
    # The old texts are taken to have been as long as these.
    length = max(new.sum() / labels.totals.sum(), 1.0)
    counts = earlier * length * np.exp(old.log_shares) + new
    return dataclasses.replace(old, log_shares=np.log(counts / counts.sum(axis=0)))


def _normal(
    old: NormalLikelihood, x: Matrix, labels: ClassLabels, earlier: Floats
) -> NormalLikelihood:
    values = (dense_columns(x, old.columns) - old.center) / old.scale
    is_present = np.isfinite(values)
    values = np.where(is_present, np.clip(values, -FARTHEST, FARTHEST), 0.0)
    counts = earlier + labels.sums(is_present)
    means = (earlier * old.means + labels.sums(values)) / counts
    squares = (earlier * (old.variances + old.means**2) + labels.sums(values**2)) / counts
    return dataclasses.replace(old, means=means, variances=np.maximum(squares - means**2, 1e-12))


def _categorical(
    old: CategoricalLikelihood, x: Matrix, labels: ClassLabels, earlier: Floats
) -> CategoricalLikelihood:
    shares = []
    for values, levels, logs in zip(
        dense_columns(x, old.columns).T,
        np.split(old.levels, old.ends[:-1]),
        np.split(old.log_shares, old.ends[:-1]),
        strict=True,
    ):
        slots = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
        new = labels.bincount(slots, len(levels), (levels[slots] == values).astype(float))
        counts = earlier * np.exp(logs) + new
        shares.append(counts / counts.sum(axis=0))
    return dataclasses.replace(old, log_shares=np.log(np.vstack(shares)))
