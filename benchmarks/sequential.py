"""False alarms of `ab_test` under peeking, and the regret of `Bandit`.

python benchmarks/sequential.py --runs 1000
"""

import argparse

import numpy as np
from scipy.stats import ttest_ind

from surefit.stats import Bandit, ab_test, kl

MEANS = (0.5, 0.4, 0.3)
ROUNDS = (1_000, 4_000, 16_000)


def false_alarms(runs, rate, paired):
    """Looks at 40 lengths up to 5,000. A t-test that is looked at as often stands beside it."""
    rng, lengths = np.random.default_rng(0), np.geomspace(20, 5000, 40).astype(int)
    alarms = np.zeros(2)
    for _ in range(runs):
        a, b = (rng.random((2, lengths[-1])) < rate).astype(float)
        alarms[0] += any(ab_test(a[:n], b[:n], paired=paired).higher for n in lengths)
        alarms[1] += any(ttest_ind(a[:n], b[:n]).pvalue < 0.05 for n in lengths)
    return alarms / runs


def regret(policy, seed):
    rng, bandit, found = np.random.default_rng(seed), Bandit(range(3), policy, seed=seed), []
    for done in range(1, ROUNDS[-1] + 1):
        arm = bandit.choose()
        bandit = bandit.update(arm, rng.random() < MEANS[arm])
        if done in ROUNDS:
            found.append(np.dot(bandit.counts, MEANS[0] - np.array(MEANS)))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    for paired in (True, False):
        ours, naive = false_alarms(runs, 0.3, paired)
        print(f"paired={paired}: false alarms {ours:.1%}; a t-test's {naive:.1%}", flush=True)
    slope = sum((MEANS[0] - mean) / kl(mean, MEANS[0]) for mean in MEANS[1:])
    print(f"regret after {ROUNDS}; Lai and Robbins' rate: {np.round(slope * np.log(ROUNDS))}")
    for policy in ("thompson", "kl_ucb", "ucb"):
        found = np.mean([regret(policy, seed) for seed in range(max(1, runs // 50))], axis=0)
        print(f"{policy}: {found.round(1)}", flush=True)


if __name__ == "__main__":
    main()
