"""Setting the test rows aside."""

import math

import numpy as np

from surefit.arrays import Ints
from surefit.errors import SurefitError
from surefit.validation.structure import Structure

LARGEST_SHARE = 0.2
WANTED_OF_RARER_CLASS = 50
FEWEST_TEST_ROWS = 2
FEWEST_TRAINING_ROWS = 6


def default_test_size(rows: int, class_counts: Ints, structure: Structure) -> int:
    most = LARGEST_SHARE * rows
    if not structure.independent:
        return round(most)
    size = min(most, max(500, 0.05 * rows), 50_000)
    if len(class_counts) == 2:
        expected_enough = math.ceil(WANTED_OF_RARER_CLASS * rows / max(1, class_counts.min()))
        size = max(size, min(most, expected_enough))
    return round(size)


def set_aside(rows: int, size: int, structure: Structure, seed: int) -> tuple[Ints, Ints]:
    """Positions of the training rows and of the test rows."""
    rng = np.random.default_rng([seed, 0])
    train, test = structure.split(rows, max(size, FEWEST_TEST_ROWS), rng)
    if len(train) >= FEWEST_TRAINING_ROWS and len(test) >= FEWEST_TEST_ROWS:
        return train, test
    if structure.time is not None:
        remedy = "Check that order_by has many different times, or shorten the gap."
    elif structure.group is not None:
        remedy = "Check that group has many different values."
    else:
        remedy = "Give more rows, or a smaller test share."
    raise SurefitError(
        f"Setting test rows aside leaves {len(train):,} rows to learn from and {len(test):,} to "
        f"test on; at least {FEWEST_TRAINING_ROWS} and {FEWEST_TEST_ROWS} are needed. {remedy}"
    )
