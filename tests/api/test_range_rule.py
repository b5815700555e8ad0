import math

import numpy as np
import pytest

from surefit._evaluation.labelled import Labels
from surefit._models.predictors import Clip
from surefit._pipeline.target_range import interval_range, target_range
from surefit._schema.columns import Target
from surefit._splits import Structure

RNG = np.random.default_rng(0)
RAMP = np.linspace(0.1, 0.9, 200)
CASES = {
    "counts": ("y", RNG.poisson(3, 200), False, (0, math.inf)),
    "a share": ("y", RNG.beta(2, 5, 200), False, (0, 1)),
    "a share that holds steady": ("y", RNG.beta(2, 5, 200), True, (0, 1)),
    "few rows under 1": ("y", RAMP[::10], False, (0, math.inf)),
    "a rise towards 1": ("y", RAMP, True, (0, math.inf)),
    "a named share that rises": ("marketShare", RAMP, True, (0, 1)),
    "a rise that stops at 1": ("y", np.minimum(2 * RAMP, 1), True, (0, 1)),
    "a named percentage": ("fat (%)", RNG.uniform(5, 40, 200), False, (0, 100)),
    "a percentage past 100": ("growth_pct", RNG.uniform(5, 140, 200), False, (0, math.inf)),
    "marks out of 100": ("y", 100 * RNG.beta(3, 1.5, 200), False, (0, 100)),
    "ages": ("y", np.clip(RNG.normal(50, 15, 2000), 0, 97), False, (0, math.inf)),
    "either sign": ("share", RNG.normal(0.5, 0.4, 200), False, None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_range_that_a_target_suggests(case):
    name, y, ordered, expected = CASES[case]
    rows = np.arange(len(y))
    labels = Labels(rows, y.astype(float), None, Structure(time=1.0 * rows if ordered else None))
    clip = target_range(Target(name), labels, None)
    assert (clip and (clip.least, clip.most)) == expected


def test_a_test_row_beyond_an_inferred_bound_frees_the_intervals():
    share, truth = Clip(0.0, 1.0), np.array([0.2, 1.3])
    assert interval_range(share, truth, is_given=False) == (0, math.inf)
    assert interval_range(share, truth, is_given=True) == (0, 1)
