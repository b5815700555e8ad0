"""All that a trial may see. The test rows are never in it."""

from dataclasses import dataclass, field

from surefit.arrays import Floats, Values
from surefit.methods.shape import ProblemShape
from surefit.tables.columns import FEWEST_SHARING, Column
from surefit.tables.rows import Rows
from surefit.validation.folds import Folds


@dataclass(frozen=True, eq=False)
class Dataset:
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
