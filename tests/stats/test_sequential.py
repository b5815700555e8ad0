import json

import numpy as np
import pytest

from surefit import SurefitError
from surefit.stats import Bandit, ab_test, kl


@pytest.mark.parametrize("paired", [True, False])
def test_peeking_raises_few_false_alarms(paired):
    rng, lengths, alarms, naive = np.random.default_rng(0), (20, 60, 150, 400), 0, 0
    for a, b in (rng.random((30, 2, 400)) < 0.4).astype(float):
        alarms += any(ab_test(a[:n], b[:n], paired=paired, level=0.7).higher for n in lengths)
        naive += any(abs((b - a)[:n].mean()) > 1.04 * (0.48 / n) ** 0.5 for n in lengths)
    assert alarms <= 0.3 * 30 < naive


@pytest.mark.parametrize("paired", [True, False])
def test_a_real_difference_is_found_on_its_own_scale(paired):
    a, b = np.random.default_rng(1).uniform(-5, 10, (2, 3000)) + np.array([[2], [0]])
    test = ab_test(a, b, bounds=(-5, 12), paired=paired)
    assert test.difference == pytest.approx(b.mean() - a.mean())
    assert test.low < -2 < test.high
    assert test.higher == "a"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ab_test([0, 2], [0, 1]), "not from 0 to 1"),
        (lambda: ab_test([0, 1], [0], paired=True), "Give one a row"),
        (lambda: ab_test([0] * 50 + [1] * 50, [0, 1]), "sorted"),
        (lambda: ab_test([0], [1], bounds=(1, 0)), "bounds cannot"),
        (lambda: Bandit(["a", "a"]), "each once"),
        (lambda: Bandit(["a", "b"], "greedy"), "policy cannot"),
        (lambda: Bandit(["a", "b"]).update("c", 1), "no arm"),
        (lambda: Bandit(["a", "b"]).update("a", 3), "not from 0 to 1"),
        (lambda: Bandit.from_dict({"arms": ["a", "b"]}), "damaged"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(SurefitError, match=words):
        call()


@pytest.mark.parametrize(
    ("policy", "per_log"),
    [("thompson", 1 / kl(0.3, 0.7)), ("kl_ucb", 1 / kl(0.3, 0.7)), ("ucb", 12.5)],
)
def test_the_worse_arm_is_played_a_logarithmic_number_of_times(policy, per_log):
    rng, bandit = np.random.default_rng(2), Bandit(["worse", "better"], policy)
    for _ in range(1500):
        arm = bandit.choose()
        bandit = bandit.update(arm, rng.random() < (0.7 if arm == "better" else 0.3))
    assert 2 < bandit.counts[0] < 2 * per_log * np.log(1500)
    assert bandit.means["better"] == pytest.approx(0.7, abs=0.04)
    assert Bandit.from_dict(json.loads(json.dumps(bandit.to_dict()))) == bandit


def test_choices_that_await_their_rewards_are_spread():
    assert {Bandit(["a", "b"]).choose(turn) for turn in range(20)} == {"a", "b"}
