"""The classes of predictors that a VC bound ranges over, numbered before any row is seen."""

from surefit.methods.registry import METHOD_NAMES
from surefit.methods.settings import Choice
from surefit.search.attempt import Attempt

# Features that are shaped by the rows would widen the class beyond its stated dimension.
LEARNT_FEATURES = (
    "codes",
    "pairs",
    "select",
    "arithmetic",
    "categories",
    "pca",
    "basis",
    "numbers",
)


def learnt_features(attempt: Attempt) -> set[str]:
    """The settings under which the rows shape the candidate's features."""
    settings = attempt.candidate.settings
    return {name for name in LEARNT_FEATURES if settings.get(name) and settings[name] != "none"}


def class_rank(attempt: Attempt, dimension: float) -> int:
    """A number of its own for each method, variant of it and VC dimension.

    So the prior weights 1 / ((rank + 1) (rank + 2)) sum to at most 1, whatever a search goes on to
    try. Numeric settings only steer the fit within these classes.
    """
    rank = max(0, round(dimension) - 1)
    for name, setting in attempt.method.settings.items():
        if isinstance(setting, Choice):
            rank = rank * len(setting.values) + setting.values.index(attempt.settings[name])
    return rank * len(METHOD_NAMES) + METHOD_NAMES.index(attempt.candidate.method)
