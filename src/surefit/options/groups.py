"""The options of a run, in the groups in which they travel."""

from dataclasses import dataclass
from typing import Any

from surefit.options import values
from surefit.options.fields import fraction, names, one_of, option, switch, text, whole

METRICS = (
    *("log_loss", "error", "balanced_error", "brier", "auc", "f1", "cost"),
    *("rmse", "mae", "poisson", "r2"),
)
STRATEGIES = ("auto", "grid", "random", "evolution", "bayes", "halving", "hyperband")
BLENDS = ("ensemble", "stack")
PENALTIES = ("cp", "aic", "bic", "srm")
CHOICES = (*BLENDS, "best", "simplest", "one_se", "quantile", *PENALTIES)
DEFAULT_BUDGET = 60.0
DEFAULT_FOLDS = 5


def metric_choice(value: Any) -> Any:
    return values.own_loss(value) or one_of(*METRICS)(value)


@dataclass(frozen=True)
class ProblemOptions:
    """What is predicted from what, and what a mistake costs."""

    task: str | None = option(
        None,
        one_of("classification", "regression"),
        "TASK",
        "classification or regression. Default: inferred from the target.",
    )
    metric: str | values.UserLoss | None = option(
        None,
        metric_choice,
        "NAME",
        f"{', '.join(METRICS)}. Default: log_loss or rmse; cost with --costs.",
    )
    positive: Any = option(
        None,
        values.as_given,
        "LABEL",
        "The positive class. Default: the dearer to miss, or the last.",
    )
    threshold: str | float | dict[str, float] = option(
        "auto",
        values.threshold,
        "CUT",
        'auto, a probability, or a rate to reach, such as {"sensitivity": 0.9}.',
    )
    costs: dict[Any, Any] | None = option(
        None,
        values.costs,
        "JSON",
        "{true: cost of getting it wrong} or {true: {predicted: cost}}, or a JSON file.",
    )
    priors: dict[Any, float] | None = option(
        None, values.priors, "JSON", "{label: share} where the model will be used."
    )
    bounds: tuple[float, float] | None = option(
        None,
        values.bounds,
        "LOW,HIGH",
        "The range of predictions; an empty end is open. Default: what the target suggests.",
    )
    group: str | None = option(None, text, "COL", "Rows that share its value stay together.")
    order_by: str | None = option(None, text, "COL", "Time: train on the past, test on the future.")
    weight: str | None = option(None, text, "COL", "The relative importance of each row.")
    ignore: tuple[str, ...] = option((), values.columns, "COLS", "Columns to leave out.")
    types: dict[str, str] | None = option(
        None, values.types, "JSON", "{column: number, category, date, text or image}."
    )
    monotone: dict[str, int] | None = option(
        None, values.directions, "JSON", "{column: 1 or -1}: predictions only rise or fall with it."
    )


@dataclass(frozen=True)
class ValidationOptions:
    """How rows are split, and what the stated risk covers."""

    protocol: str = option(
        "holdout",
        one_of("holdout", "refit", "bbc"),
        "NAME",
        "holdout (deliver what was tested; default), refit (on all rows) or bbc (no test rows).",
    )
    test: Any = option(
        None, values.test, "SHARE|DATA", "A fraction of rows, or a table. Default: by the size."
    )
    folds: int | str | None = option(
        None, values.folds, "N|loo", "Folds. Default: 5, adapted to the size and the budget."
    )
    repeats: int | None = option(
        None, whole(1), "N", "Rounds of cross-validation. Default: as the budget allows."
    )
    gap: float | values.TimeSpan | None = option(
        None,
        values.gap,
        "TIME",
        "Time left out before each validation and test period: 7d, 12h, or a number.",
    )
    level: float = option(0.95, fraction, "P", "The level of every interval. Default: 0.95.")
    seed: int = option(0, whole(0), "N", "The seed of every random draw. Default: 0.")
    resample: str = option(
        "auto",
        one_of("auto", "none", "under", "over", "smote"),
        "HOW",
        "auto, none, under, over or smote: class balance inside training folds.",
    )


@dataclass(frozen=True)
class SearchOptions:
    """What is tried, for how long, and how the predictor is chosen."""

    budget: float = option(
        DEFAULT_BUDGET, values.duration, "TIME", "Wall time: seconds, 90s, 5m or 2h. Default: 60."
    )
    trials: int | None = option(
        None, whole(1), "N", "Try N candidates and ignore the clock: the result is reproducible."
    )
    methods: dict[str, dict[str, Any]] | None = option(
        None, values.methods, "NAMES|JSON", "Names, or {name: {setting: value or list}}."
    )
    exclude: tuple[str, ...] = option((), names, "NAMES", "Methods to leave out.")
    strategy: str = option("auto", one_of(*STRATEGIES), "NAME", f"{', '.join(STRATEGIES)}.")
    choose: str | None = option(
        None, one_of(*CHOICES), "RULE", f"{', '.join(CHOICES)}. Default: ensemble."
    )
    latency: float | None = option(
        None, values.duration, "TIME", "The most time to predict one row: seconds, or 5ms."
    )
    keep_rows: bool = option(
        False, switch, None, "Let the model hold rows of the data, and rare words and levels."
    )


@dataclass(frozen=True)
class ComputeOptions:
    """Where the work runs. None of it changes a result under `trials`."""

    jobs: int | None = option(None, values.jobs, "N", "Cores to use. Default: all usable ones.")
    device: str = option(
        "auto", one_of("auto", "cpu", "cuda"), "NAME", "auto, cpu or cuda, for the networks."
    )
    cluster: Any = option(None, values.as_given, "ADDRESS", "A Dask scheduler to run trials on.")
    checkpoint: str | None = option(
        None, text, "FOLDER", "Keep finished trials here; the same call resumes from it."
    )
    progress: bool | None = option(
        None, switch, None, "Show progress. Default: on in a terminal or notebook."
    )
