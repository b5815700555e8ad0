from collections import Counter

import pytest

from surefit._search.attempt import Attempt, Score
from surefit._search.ensembling import kept_models


def member(folds, rounds=1):
    """Its models are stood in for by their folds' numbers."""
    score = Score(0, 0.0, [None] * rounds, list(range(folds)) * rounds, [0.0], 0.0)
    return Attempt(None, None, 1.0, score=score)


def test_members_keep_models_by_weight_and_share_out_the_folds():
    weights = {member(10, rounds=2): 0.5, member(10): 0.25, member(10): 0.24, member(10): 0.01}
    kept = list(kept_models(weights).values())
    assert [len(models) for models in kept] == [6, 3, 3, 1]
    uses = Counter(fold for models in kept for fold in models)
    assert len(uses) == 10 and max(uses.values()) == 2


@pytest.mark.parametrize("folds", [1, 5, 30])
def test_a_lone_member_keeps_every_fold_once(folds):
    assert list(kept_models({member(folds): 1.0}).values()) == [list(range(folds))]
