"""What every method declares."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import ClassVar

from surefit.errors import install_hint
from surefit.features.recipe import Recipe
from surefit.methods.settings import Setting, Settings
from surefit.methods.shape import ProblemShape, Task
from surefit.methods.training import FittedPath, FoldData

ALL_TASKS: tuple[Task, ...] = ("binary", "multiclass", "regression")
CLASSIFICATION: tuple[Task, ...] = ("binary", "multiclass")


class Method(ABC):
    """A family of predictors: what to try, and how to train it.

    Its module imports no training library at the top, so that listing methods stays quick.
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
    # Whether it maximises a likelihood and fills `FittedPath.parameters`; and
    # `FittedPath.vc_dimensions`.
    counts_parameters: ClassVar[bool] = False
    bounds_vc_dimension: ClassVar[bool] = False
    # Whether a fit cut short by the clock still leaves a useful predictor.
    anytime: ClassVar[bool] = False

    @property
    def readable(self) -> bool:
        """Whether users read its coefficients or rules, so that its outputs are left as fitted."""
        return self.counts_parameters or self.bounds_vc_dimension or not self.reads_columns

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

    def folds_at_once(self, folds: int, device: str) -> int:
        """How many of so many folds one trial should hand to `train_together`."""
        return 1

    def train_together(self, settings: Settings, folds: Sequence[FoldData]) -> list[FittedPath]:
        return [self.train(settings, data) for data in folds]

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
