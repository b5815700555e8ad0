"""Marks for tests whose small, made-up tables earn a warning that is not their subject.

Any other warning is an error. A test of a warning itself uses `pytest.warns`.
"""

import pytest


def of(message):
    """A `SurefitWarning` in which this pattern, which can hold no colon, is found."""
    return pytest.mark.filterwarnings(f"ignore:(?s).*({message}):surefit.SurefitWarning")


of_a_leak = of("alone predicts the target almost perfectly")
of_few_test_rows = of("fewer than 10 test rows|test rows the intervals are rough")
of_dependence = of("acts as a (time|subject)")
of_odd_rows = of("The predictions may be far off")
of_unseen_levels = of("not seen in training")

# For references: scikit-learn 1.10 renames the `C` of `LogisticRegression`, and 1.9 has no other.
of_the_name_c = pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
