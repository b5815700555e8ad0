"""What was asked of a model's fairness, and what the test rows showed."""

from surefit._options.converters import FAIRNESS_CRITERIA
from surefit._storage.codec import require, storable
from surefit.stats._risk import Risk


@storable("fairness")
class FairnessResult:
    column: str
    criterion: str
    limit: float
    # Whether the column is an input of the model.
    use_column: bool
    # The widest gap between two groups, and its interval. NaN where the test rows are too few.
    gap: float
    low: float
    high: float
    unconstrained_gap: float
    # The model's loss less that of the same model without the constraint, paired.
    cost: Risk

    def check(self) -> None:
        require(self.criterion in FAIRNESS_CRITERIA, "a criterion of fairness is unknown")
