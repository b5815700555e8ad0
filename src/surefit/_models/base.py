"""What every method declares, what it is given for one fit, and what it gives back."""

import math
import numbers
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib.util import find_spec
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from surefit._features.arithmetic import MOST_SEARCHED
from surefit._features.base import Feature, Recipe
from surefit._models.predictors import Predictor
from surefit._utils.arrays import Floats, Ints, Matrix, Values
from surefit._utils.errors import did_you_mean, install_hint
from surefit.stats._training_loss import TrainingLoss

T = TypeVar("T")
Task = Literal["binary", "multiclass", "regression"]
Settings = Mapping[str, Any]
ALL_TASKS: tuple[Task, ...] = ("binary", "multiclass", "regression")
CLASSIFICATION: tuple[Task, ...] = ("binary", "multiclass")


@dataclass(frozen=True)
class ProblemShape:
    """Measured on the training rows, and the same in every fold."""

    task: Task
    # Rows that one fit trains on.
    rows: int
    # Columns of the table, and roughly those of the matrix once categories are one-hot coded.
    columns: int
    width: int
    # 0 for a regression.
    classes: int = 0
    # What the metric asks to be trained for.
    loss: TrainingLoss = field(default_factory=TrainingLoss)
    numbers: int = 0
    # Sets of number columns whose names differ only in a number.
    families: int = 0
    categories: int = 0
    dates: int = 0
    texts: int = 0
    # The characters that are read of a row's texts, on average.
    text_length: int = 0
    images: int = 0
    # Number and date columns that may really be codes.
    codes: int = 0
    most_levels: int = 0
    has_missing: bool = False
    has_embeddings: bool = False
    # Height, width and channels, where the number columns are the pixels of an image.
    pixels: tuple[int, ...] = ()
    # The name and checksum of a pretrained image model whose last block can be fine-tuned.
    backbone: tuple[str, ...] = ()
    # How many values that block takes in, for each image.
    trunk: int = 0
    target_nonnegative: bool = False
    target_skew: float = 0.0
    # The code of the positive one of two classes.
    positive: int = 1

    @property
    def coded(self) -> int:
        """Columns that are categories, or may be."""
        return self.categories + self.codes

    @property
    def width_per_row(self) -> float:
        return self.width / self.rows

    @property
    def outputs(self) -> int:
        """Scores that a model computes for each row."""
        return self.classes if self.task == "multiclass" else 1


@dataclass(frozen=True)
class Clock:
    """Tells a fit when to stop: at `deadline` on `time.monotonic`, or when it is called off."""

    deadline: float = math.inf
    called_off: Callable[[], bool] = bool

    def expired(self) -> bool:
        return time.monotonic() >= self.deadline or self.called_off()

    def left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class FoldData:
    """One fold, as matrices.

    `y` holds numbers, or codes 0..classes-1 that all occur, with `classes` at least 2. `weight`
    has mean 1, or is None. The validation rows may be none at all. They are there to be predicted
    and, where `may_stop_early`, to end a path that has stopped improving; nothing is fitted to
    them. A validation row of a class absent from `y` has weight 0.
    """

    x: Matrix
    y: Values
    weight: Floats | None
    x_valid: Matrix
    y_valid: Values
    weight_valid: Floats | None
    # 0 for a regression.
    classes: int
    features: Sequence[Feature]
    shape: ProblemShape
    # Splits the positions in `x` into two parts, the second about this share, respecting groups
    # and time. For a method that needs held-out scores of its own.
    inner_split: Callable[[float], tuple[Ints, Ints]]
    # 1, -1 or 0 for each feature, or None without constraints.
    monotone: Ints | None = None
    # Whether rows are unrelated: no groups, no time order, no oversampled copies.
    independent: bool = True
    # Where classes were oversampled: the number of real rows, which come first.
    real_rows: int | None = None
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    clock: Clock = field(default_factory=Clock)
    may_stop_early: bool = True
    # The position of the last path point that is wanted; a method may skip those after it.
    last_point: int | None = None

    def without_copies(self) -> "FoldData":
        """The real rows, weighted to the oversampled class shares. `inner_split` does not apply.

        For summaries that must rest on several rows, which copies of one row would pass for.
        """
        if self.real_rows is None:
            return self
        real = slice(self.real_rows)
        y, weight = self.y[real], np.ones(len(self.y)) if self.weight is None else self.weight
        growth = np.bincount(self.y, weight) / np.maximum(np.bincount(y, weight[real]), 1e-300)
        weight = weight[real] * growth[y]
        return replace(self, x=self.x[real], y=y, weight=weight / weight.mean(), real_rows=None)

    def wanted(self, points: Sequence[T]) -> Sequence[T]:
        """The points of a path as far as `last_point`."""
        return points if self.last_point is None else points[: self.last_point + 1]

    def validation_loss(self, predicted: Floats) -> float:
        """A smooth loss of predictions for the validation rows, to stop early by."""
        if self.classes:
            truth = predicted[np.arange(len(predicted)), self.y_valid]
            losses = -np.log(np.maximum(truth, 1e-12))
        else:
            # Most methods meet a deviance with squared error, and may predict 0 or less on the way.
            loss = self.shape.loss if self.shape.loss.power is None else TrainingLoss()
            losses = loss.of(self.y_valid, predicted[:, 0])
        return float(np.mean(losses if self.weight_valid is None else losses * self.weight_valid))


@dataclass(frozen=True)
class FittedPath:
    """The predictors that one fit leaves, from the simplest to the most flexible.

    Position i means the same in every fold, so `points` depend only on the settings and the
    `ProblemShape`. A fit that stops early returns the first few (at least one), and its last point
    may fall short of the planned one. Predictors share their large arrays instead of copying them.
    """

    # The value of the method's `path_setting` at each point.
    points: Sequence[float]
    predictors: Sequence[Predictor]
    # For the validation rows: (points, rows, outputs), as the predictors would give them.
    predictions: Floats
    # Whether the clock, not the method, ended it.
    cut_short: bool = False
    # Free parameters at each point, from methods that maximise a likelihood: for Cp, AIC and BIC.
    parameters: Sequence[float] | None = None
    # For a binary target, a bound on the VC dimension of a class that holds the point's predictor.
    vc_dimensions: Sequence[float] | None = None

    @classmethod
    def single(cls, predictor: Predictor, data: FoldData) -> "FittedPath":
        """The path of a method that has no path setting."""
        return cls([0.0], [predictor], predictor.predict(data.x_valid)[np.newaxis])


@dataclass(frozen=True)
class Choice:
    """One of a few values. The first is the default."""

    values: tuple[Any, ...]
    help: str
    searched: bool = True

    @property
    def default(self) -> Any:
        return self.values[0]

    def accept(self, value: Any) -> Any:
        if value not in self.values:
            raise ValueError(did_you_mean(value, self.values))
        return self.values[self.values.index(value)]


@dataclass(frozen=True)
class Range:
    """A number. Searches stay between `low` and `high`; users may go from `least` to `most`.

    A default of None leaves the value to the method.
    """

    default: float | None
    low: float
    high: float
    help: str
    log: bool = False
    whole: bool = False
    least: float = 0.0
    most: float = float("inf")
    searched: bool = True

    def accept(self, value: Any) -> Any:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        in_range = is_number and self.least <= value <= self.most and value < float("inf")
        if not in_range or (self.whole and value != int(value)):
            upper = " or more" if self.most == float("inf") else f" to {self.most:g}"
            raise ValueError(f"Give a {'whole ' * self.whole}number, {self.least:g}{upper}.")
        return int(value) if self.whole else float(value)


Setting = Choice | Range


class Method(ABC):
    """A family of predictors: what to try, and how to train it.

    Its module imports no training library at the top, so that listing methods stays quick;
    `import scipy` is cheap, since that loads each part on first use.
    Every `settings` argument is complete: `with_defaults` has been applied.
    """

    name: ClassVar[str]
    # One sentence on when it suits.
    summary: ClassVar[str]
    tasks: ClassVar[tuple[Task, ...]] = ALL_TASKS
    settings: ClassVar[Mapping[str, Setting]] = {}
    # The setting along which one fit scores many values. In `settings` arguments its value is
    # None, or the tuple of values that the user listed.
    path_setting: ClassVar[str | None] = None
    # The optional extra that it needs, and the module that shows it to be installed.
    extra: ClassVar[tuple[str, str] | None] = None
    reads_columns: ClassVar[bool] = True
    # Whether its predictors do, unless its setting "centres" is on.
    holds_rows: ClassVar[bool] = False
    obeys_monotone: ClassVar[bool] = False
    # Whether `_export` can lower its predictors.
    exportable: ClassVar[bool] = True
    # Whether it maximises a likelihood and fills `FittedPath.parameters`; and
    # `FittedPath.vc_dimensions`.
    counts_parameters: ClassVar[bool] = False
    bounds_vc_dimension: ClassVar[bool] = False
    # Whether a fit cut short by the clock still leaves a useful predictor.
    anytime: ClassVar[bool] = False
    # Whether fits to the same rows differ enough for a mean of several to pay.
    varies_by_seed: ClassVar[bool] = False

    @property
    def readable(self) -> bool:
        """Whether users read its coefficients or rules, so that its outputs are left as fitted."""
        return self.counts_parameters or self.bounds_vc_dimension or not self.reads_columns

    @property
    def takes_table(self) -> bool:
        """Whether it is given a frame of the table's columns, in place of the recipe's features."""
        return False

    @abstractmethod
    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        """The features that it trains on."""

    @abstractmethod
    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        """Fit one fold. The same arguments give the same result, unless the clock ends it."""

    @abstractmethod
    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        """Expected time of one `train` on one core, to within a factor of about three."""

    @abstractmethod
    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        """Roughly how many numbers the predictor at a path point has fitted. Less is simpler."""

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        """Expected peak bytes of one fit, features included."""
        return 24.0 * shape.rows * shape.width

    def obstacle(self, shape: ProblemShape) -> str | None:
        """Why it cannot apply at all, as words that follow its name; None where it can."""
        if self.extra and find_spec(self.extra[1]) is None:
            return f"is not installed. {install_hint(self.extra[0])}"
        if shape.task not in self.tasks:
            return f"is for {' or '.join(self.tasks)} targets, and this one is {shape.task}"
        return None

    def suits(self, shape: ProblemShape) -> bool:
        """Whether it is worth trying unasked on a problem of this size and kind."""
        return True

    def starts(self, shape: ProblemShape) -> list[Settings]:
        """Departures from the defaults that are worth trying before any search, best first."""
        return [{}]

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        """Changes that bring `self.seconds` down towards `seconds`, at the least loss."""
        return {}

    def costlier(self, settings: Settings) -> Settings:
        """Changes that take a few times as long, and usually lower the loss."""
        return {}

    def leave_one_out(self, settings: Settings, data: FoldData) -> FittedPath | None:
        """A fit to all of `data`, whose `predictions` are each training row's leave-one-out ones.

        None where there is no shortcut.
        """
        return None

    def with_defaults(self, settings: Settings) -> Settings:
        defaults = {name: setting.default for name, setting in self.settings.items()}
        if self.path_setting:
            defaults[self.path_setting] = None
        return {**defaults, **settings}


PREPROCESSING: dict[str, Setting] = {
    "numbers": Choice(("standard", "robust", "quantile", "imputed"), "How numbers are scaled."),
    "categories": Choice(("onehot", "target", "one_way"), "How categories are coded."),
    "codes": Choice((False, True), "Add target and frequency coding of categories and codes."),
    "pairs": Range(0, 0, 30, "Pairs of categories to code together.", whole=True),
    "arithmetic": Range(
        0, 0, MOST_SEARCHED, "Sums, differences, products and ratios to add.", whole=True
    ),
    "summaries": Choice((False, True), "Add each row's summaries across numbered columns."),
    "level_means": Range(0, 0, 20, "Numbers to set beside their mean by a category.", whole=True),
    "basis": Choice(("none", "spline", "polynomial"), "A basis to expand numbers in."),
    "pca": Range(0, 0, 100, "Principal components to keep; 0 for none.", whole=True),
    "select": Range(0, 0, 500, "Most features to keep; 0 for all.", whole=True),
    "text": Choice(
        ("reduced", "embedding", "words"), "How text is coded, in place of the method's way."
    ),
    "target_transform": Choice(("none", "log", "sqrt"), "The scale on which a target is learnt."),
}


def adjusted(recipe: Recipe, settings: Settings, own_settings: Settings) -> Recipe:
    """The method's recipe with the candidate's changes. A method's own setting keeps its name."""
    changes = {
        field.name: settings[field.name]
        for field in fields(Recipe)
        if field.name in PREPROCESSING and field.name in settings and field.name not in own_settings
    }
    return replace(recipe, **changes)


def worth_searching(recipe: Recipe, shape: ProblemShape) -> dict[str, Setting]:
    """The changes to a recipe that may pay on this table. Each default leaves the recipe be."""
    coded = shape.coded
    values: dict[str, tuple[object, ...]] = {}
    if shape.numbers and recipe.numbers in ("standard", "robust", "quantile"):
        values["numbers"] = (recipe.numbers, "standard", "robust", "quantile")
    if shape.codes or shape.most_levels > 10:
        values["codes"] = (recipe.codes, True, False)
    if coded > 1:
        values["pairs"] = (recipe.pairs, min(20, coded * (coded - 1) // 2))
    if 1 < shape.numbers <= 200 and recipe.numbers == "raw":
        values["arithmetic"] = (recipe.arithmetic, min(30, 2 * shape.numbers))
    if coded and shape.numbers + shape.dates and recipe.numbers == "raw":
        values["level_means"] = (recipe.level_means, 8)
    if shape.families and recipe.numbers == "raw":
        values["summaries"] = (recipe.summaries, True)
    if shape.width > max(100, shape.rows / 2):
        values["select"] = (recipe.select, 20, 80)
    if shape.has_embeddings:
        values["text"] = (recipe.text, "embedding")
    if shape.target_nonnegative and shape.target_skew > 0.7:
        values["target_transform"] = ("none", "sqrt", "log")
    return {
        name: Choice(tuple(dict.fromkeys(options)), PREPROCESSING[name].help)
        for name, options in values.items()
    }
