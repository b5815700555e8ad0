"""The unit of work, the data that it may see, and what comes back from it."""

import json
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from surefit._features.memo import Kept
from surefit._models.base import ProblemShape
from surefit._models.predictors import RowPredictor
from surefit._options.converters import UserEstimator
from surefit._schema.columns import Column, Rows
from surefit._splits import Folds
from surefit._storage.codec import storable
from surefit._utils.arrays import Floats, Values
from surefit._utils.privacy import FEWEST_SHARING


@storable("candidate")
class Candidate:
    """A method with the settings that depart from its defaults."""

    method: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return json.dumps([self.method, self.settings], sort_keys=True)


@storable("trial")
class Trial:
    """A candidate on one fold. With the `Dataset`, it alone decides the result."""

    candidate: Candidate
    # Always one number. Checkpoints hold it, and name their files by it, as a tuple.
    folds: tuple[int, ...]
    # The share of each fold's training rows to use.
    share: float = 1.0
    # The position of the last path point that is wanted.
    last_point: int | None = None
    seed: int = 0
    # What the search had proposed, before fitting it to the time: for a resumed run to recognise.
    origin: str = ""

    @cached_property
    def key(self) -> str:
        return json.dumps([self.candidate.key, self.folds, self.share, self.last_point, self.seed])


@storable("fold_result")
class FoldResult:
    """One fold's path. The fields mean what they do in `FittedPath`."""

    fold: int
    points: tuple[float, ...]
    predictors: tuple[RowPredictor, ...]
    predictions: Floats
    seconds: float
    # Time of the last predictor, features included: for one row alone, and per row of a batch.
    predict_seconds: float = 0.0
    batch_seconds: float = 0.0
    cut_short: bool = False
    parameters: tuple[float, ...] | None = None
    vc_dimensions: tuple[float, ...] | None = None
    # What features kept from earlier fits saved, and a fit on other rows would have to spend.
    spared_seconds: float = 0.0

    @property
    def seconds_afresh(self) -> float:
        return self.seconds + self.spared_seconds


@storable("trial_result")
class TrialResult:
    """The one fold of a trial, or why there is none."""

    trial: Trial
    folds: tuple[FoldResult, ...] = ()
    failure: str | None = None
    # Whether the failure is only that time ran out.
    timed_out: bool = False
    seconds: float = 0.0
    # What the user should be told, such as a move from the GPU to the CPU.
    warnings: tuple[str, ...] = ()
    # Less than `seconds` where other programs compete for the cores.
    processor_seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Dataset:
    """All that a trial may see. The test rows are never in it."""

    columns: tuple[Column, ...]
    rows: Rows
    y: Values
    weight: Floats | None
    folds: Folds
    shape: ProblemShape
    # The share of each class where the model will be used, if not as in the data.
    priors: Floats | None = None
    # 1 or -1, by column name.
    monotone: dict[str, int] = field(default_factory=dict)
    resample: str = "none"
    device: str = "cpu"
    may_stop_early: bool = True
    # Features hold no level, word or exact number that fewer rows share.
    fewest_sharing: int = FEWEST_SHARING
    # The user's own, by name.
    estimators: dict[str, UserEstimator] = field(default_factory=dict)
    # Whether the last column is an exposure. Methods then learn the rate, and never see it.
    has_exposure: bool = False

    @cached_property
    def kept_features(self) -> dict[Hashable, Kept]:
        """Not a field, so that a changed copy starts with none of what this one's folds gave."""
        return {}
