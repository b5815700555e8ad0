"""The options of a run, in the groups in which they travel."""

import codecs
import dataclasses
import re
from dataclasses import dataclass
from typing import Any, Literal

from surefit._options import converters
from surefit._options.fields import fraction, names, one_of, option, switch, text, whole

STRATEGIES = ("auto", "grid", "random", "evolution", "bayes", "halving", "hyperband")
BLENDS = ("ensemble", "stack")
PENALTIES = ("cp", "aic", "bic", "srm")
CHOICES = (*BLENDS, "best", "simplest", "one_se", "quantile", *PENALTIES)
# With several targets, each of these options may be {target: value}.
PER_TARGET = (
    *("task", "metric", "beta", "quantile", "power", "positive", "threshold", "costs", "priors"),
    *("bounds", "resample", "quantiles"),
)
DEFAULT_BUDGET = 60.0
DEFAULT_FOLDS = 5
_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}


@dataclass(frozen=True)
class ProblemOptions:
    """What is predicted from what, and what a mistake costs."""

    task: str | None = option(
        None,
        one_of("classification", "regression"),
        "TASK",
        "classification or regression. Default: inferred from the target.",
    )
    metric: str | converters.UserLoss | None = option(
        None,
        converters.metric,
        "NAME",
        "Such as error, auc, f1 or mae; an unknown name lists them all. Default: log_loss or rmse; "
        "cost with --costs.",
    )
    beta: float | None = option(
        None, converters.beta, "B", "For fbeta: what sensitivity counts for against precision."
    )
    quantile: float | None = option(
        None, fraction, "P", "For pinball: the quantile to predict. Default: 0.5."
    )
    quantiles: tuple[float, ...] | None = option(
        None, converters.quantiles, "P,P,...", "Quantiles to predict, such as 0.1,0.5,0.9."
    )
    power: float | None = option(
        None, converters.power, "P", "For tweedie: from 1 (Poisson) to 2 (gamma). Default: 1.5."
    )
    positive: Any = option(
        None,
        converters.as_given,
        "LABEL",
        "The positive class. Default: the dearer to miss, or the last.",
    )
    threshold: str | float | dict[str, float] = option(
        "auto",
        converters.threshold,
        "CUT",
        'auto, a probability, or a rate to reach, such as {"sensitivity": 0.9}.',
    )
    costs: dict[Any, Any] | None = option(
        None,
        converters.costs,
        "JSON",
        "{true: cost of getting it wrong} or {true: {predicted: cost}}, or a JSON file.",
    )
    priors: dict[Any, float] | None = option(
        None, converters.priors, "JSON", "{label: share} where the model will be used."
    )
    bounds: tuple[float, float] | None = option(
        None,
        converters.bounds,
        "LOW,HIGH",
        "The range of predictions; an empty end is open. Default: what the target suggests.",
    )
    group: str | Literal[False] | None = option(
        None,
        converters.column_or_false,
        "COL",
        "Rows that share its value stay together. Default: look for such a column.",
        if_off="The model will meet no new subjects.",
    )
    order_by: str | Literal[False] | None = option(
        None,
        converters.column_or_false,
        "COL",
        "Time: train on the past, test on the future. Default: look for such a column.",
        if_off="The model will predict no later period.",
    )
    weight: str | None = option(None, text, "COL", "The relative importance of each row.")
    exposure: str | None = option(
        None, text, "COL", "What a count is in proportion to, such as the years at risk."
    )
    ignore: tuple[str, ...] = option((), converters.columns, "COLS", "Columns to leave out.")
    types: dict[str, str] | None = option(
        None,
        converters.types,
        "JSON",
        "{column: number, category, date, text, image, tags or vector}.",
    )
    monotone: dict[str, int] | None = option(
        None,
        converters.directions,
        "JSON",
        "{column: 1 or -1}: predictions only rise or fall with it.",
    )

    fairness: converters.Fairness | None = option(
        None,
        converters.fairness,
        "JSON",
        "{column, criterion, gap}: keep the rates of the column's groups within the gap.",
    )

    @property
    def metric_options(self) -> dict[str, float]:
        """Those that were given, of the options that set a metric's parameter."""
        options = {"beta": self.beta, "quantile": self.quantile, "power": self.power}
        return {name: value for name, value in options.items() if value is not None}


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
        None, converters.test, "SHARE|DATA", "A fraction of rows, or a table. Default: by the size."
    )
    folds: int | str | converters.OwnFolds | None = option(
        None,
        converters.folds,
        "N|loo|COL",
        "Folds, or a column of them. Default: 5, adapted to the size and the budget.",
    )
    repeats: int | None = option(
        None, whole(1), "N", "Rounds of cross-validation. Default: as the budget allows."
    )
    gap: float | converters.TimeSpan | None = option(
        None,
        converters.gap,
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
        DEFAULT_BUDGET,
        converters.duration,
        "TIME",
        "Wall time: seconds, 90s, 5m or 2h. Default: 60.",
    )
    trials: int | None = option(
        None, whole(1), "N", "Try N candidates and ignore the clock: the result is reproducible."
    )
    methods: dict[str, dict[str, Any]] | None = option(
        None,
        converters.methods,
        "NAMES|JSON",
        'Names, with "auto" for all the usual ones; or {name: {setting: value or list}}.',
    )
    exclude: tuple[str, ...] = option((), names, "NAMES", "Methods to leave out.")
    strategy: str = option("auto", one_of(*STRATEGIES), "NAME", f"{', '.join(STRATEGIES)}.")
    choose: str | None = option(
        None, one_of(*CHOICES), "RULE", f"{', '.join(CHOICES)}. Default: ensemble."
    )
    latency: float | None = option(
        None, converters.duration, "TIME", "The most time to predict one row: seconds, or 5ms."
    )
    export: str | None = option(
        None, one_of("onnx", "sql"), "FORMAT", "onnx or sql: try only what can be exported."
    )
    keep_rows: bool = option(
        False, switch, None, "Let the model hold rows of the data, and rare words and levels."
    )

    @property
    def estimators(self) -> dict[str, converters.UserEstimator]:
        """The user's own among `methods`."""
        given = {name: each.get("estimator", [0])[0] for name, each in (self.methods or {}).items()}
        return {name: e for name, e in given.items() if isinstance(e, converters.UserEstimator)}


@dataclass(frozen=True)
class ComputeOptions:
    """Where the work runs. None of it changes a result under `trials`."""

    jobs: int | None = option(None, converters.jobs, "N", "Cores to use. Default: all usable ones.")
    device: str = option(
        "auto", one_of("auto", "cpu", "cuda"), "NAME", "auto, cpu or cuda, for the networks."
    )
    cluster: Any = option(
        None, converters.as_given, "ADDRESS", "A Dask scheduler to run trials on."
    )
    checkpoint: str | None = option(
        None, text, "FOLDER", "Keep finished trials here; the same call resumes from it."
    )
    progress: bool | None = option(
        None, switch, None, "Show progress. Default: on in a terminal or notebook."
    )


def _encoding(value: Any) -> str:
    try:
        b"".decode(codecs.lookup(str(value)).name)
        "".encode(str(value))
    except LookupError:
        raise ValueError("Give a text encoding, such as utf-8, cp1252 or shift_jis.") from None
    return str(value)


def _delimiter(value: Any) -> str:
    delimiter = _DELIMITER_NAMES.get(str(value).lower(), str(value))
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise ValueError('Give one character, such as ";", or "tab" or "space".')
    return delimiter


def _spellings(value: Any) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple | set | frozenset):
        parts = [parts]
    return tuple(str(part).strip() for part in parts)


def _date_format(value: Any) -> str:
    if "%" not in str(value):
        raise ValueError('Give a strptime format, such as "%d/%m/%Y".')
    return str(value)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left at None is guessed."""

    table: str | None = option(None, text, "NAME", "The table to read from a database's URL.")
    query: str | None = option(None, text, "SQL", "A SELECT to read from a database's URL.")
    sheet: str | None = option(None, text, "NAME", "The sheet of a workbook, or a file in a zip.")
    encoding: str | None = option(None, _encoding, "NAME", "The text encoding, such as cp1252.")
    delimiter: str | None = option(
        None, _delimiter, "CHAR", 'What separates the cells: a character, "tab" or "space".'
    )
    header: bool | None = option(None, switch, None, "Whether the first row names the columns.")
    skip_rows: int | None = option(None, whole(0), "N", "Rows above the table, such as titles.")
    skip_footer: int | None = option(None, whole(0), "N", "Rows below the table, such as totals.")
    decimal: str | None = option(None, one_of(".", ","), "MARK", 'The decimal mark: "." or ",".')
    day_first: bool | None = option(None, switch, None, "Whether 01/02/2024 is 1 February.")
    date_format: str | None = option(
        None, _date_format, "FORMAT", 'How dates are written, such as "%Y%m%d".'
    )
    missing: tuple[str, ...] | None = option(
        None, _spellings, "TEXTS", "The spellings of a missing value, in place of the usual ones."
    )


class RowForRow(ReadOptions):
    """The same for rows that each get an answer, so that none may be left out as not being data."""


def _image_shape(value: Any) -> tuple[int, ...]:
    try:
        sides = re.split(r"[x×,]", value.lower()) if isinstance(value, str) else list(value)
        shape = tuple(map(whole(1), sides))
    except (ValueError, TypeError):
        shape = ()
    if len(shape) not in (2, 3):
        raise ValueError("Give height and width, and channels if several: 28x28 or 32x32x3.")
    return (*shape, 1)[:3]


@dataclass(frozen=True)
class MediaOptions:
    """Nothing is downloaded unless a pretrained model is named here."""

    text_model: str | None = option(
        None,
        text,
        "NAME",
        "A sentence model in ONNX form to embed text columns with: a name on the Hugging Face "
        "hub, such as Xenova/all-MiniLM-L6-v2, or a folder.",
    )
    image_model: str | None = option(
        None,
        text,
        "NAME",
        "A timm model to embed image columns with: a name on the Hugging Face hub, such as "
        "timm/resnet18.a1_in1k, or a folder.",
    )
    image_shape: tuple[int, ...] = option(
        (),
        _image_shape,
        "HxW[xC]",
        "The image that the pixel columns form, row by row, or the size at which convnet sees "
        "image files. A square grey image is recognised without it.",
    )


def as_in_fit(name: str, group: type[Any] = ProblemOptions) -> Any:
    field = next(field for field in dataclasses.fields(group) if field.name == name)
    return dataclasses.field(default=field.default, metadata=field.metadata)


@dataclasses.dataclass(frozen=True)
class InspectOptions:
    """What each column is for."""

    task: str | None = as_in_fit("task")
    group: str | Literal[False] | None = as_in_fit("group")
    order_by: str | Literal[False] | None = as_in_fit("order_by")
    weight: str | None = as_in_fit("weight")
    ignore: tuple[str, ...] = as_in_fit("ignore")
    types: dict[str, str] | None = as_in_fit("types")  # noqa: RUF009
