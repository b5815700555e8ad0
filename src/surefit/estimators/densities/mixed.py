"""Naive Bayes over features of several kinds."""

from collections.abc import Sequence
from dataclasses import dataclass

from surefit.arrays import Matrix
from surefit.estimators.densities.marginals import Labels, LevelCounts, WordCounts, split_numbers
from surefit.predictors.naive_bayes import Evidence, NaiveBayes


@dataclass(frozen=True)
class Kinds:
    """Positions of features. Each group of `words` is drawn from a distribution of its own."""

    numbers: Sequence[int]
    categories: Sequence[int] = ()
    words: Sequence[Sequence[int]] = ()


class DiscreteTallies:
    """Counts all but the `continuous` features, whose densities the caller supplies."""

    def __init__(self, x: Matrix, kinds: Kinds, labels: Labels) -> None:
        two_valued, self.continuous = split_numbers(x, kinds.numbers, labels)
        levels = sorted([*kinds.categories, *two_valued])
        self.log_priors = labels.log_priors
        self.tallies: list[LevelCounts | WordCounts] = [
            WordCounts(x, group, labels) for group in kinds.words
        ]
        if levels:
            self.tallies.append(LevelCounts(x, levels, labels))

    def predictor(self, smoothing: float, of_numbers: Evidence | None) -> NaiveBayes:
        discrete = tuple(tally.evidence(smoothing) for tally in self.tallies)
        return NaiveBayes(self.log_priors, (*discrete, of_numbers) if of_numbers else discrete)
