"""Naive Bayes over features of several kinds."""

from collections.abc import Sequence
from dataclasses import dataclass

from surefit.arrays import Matrix
from surefit.estimators.densities.marginals import (
    ClassLabels,
    LevelCounts,
    WordCounts,
    split_numbers,
)
from surefit.predictors.naive_bayes import Likelihood, NaiveBayes


@dataclass(frozen=True)
class FeatureKinds:
    """Positions of features. Each group of `words` is drawn from a distribution of its own."""

    numbers: Sequence[int]
    categories: Sequence[int] = ()
    words: Sequence[Sequence[int]] = ()


class DiscreteCounts:
    """Counts all but the `continuous` features, whose densities the caller supplies."""

    def __init__(self, x: Matrix, kinds: FeatureKinds, labels: ClassLabels) -> None:
        two_valued, self.continuous = split_numbers(x, kinds.numbers, labels)
        levels = sorted([*kinds.categories, *two_valued])
        self.log_priors = labels.log_priors
        self.tallies: list[LevelCounts | WordCounts] = [
            WordCounts(x, group, labels) for group in kinds.words
        ]
        if levels:
            self.tallies.append(LevelCounts(x, levels, labels))

    def predictor(self, smoothing: float, of_numbers: Likelihood | None) -> NaiveBayes:
        discrete = tuple(tally.evidence(smoothing) for tally in self.tallies)
        return NaiveBayes(self.log_priors, (*discrete, of_numbers) if of_numbers else discrete)
