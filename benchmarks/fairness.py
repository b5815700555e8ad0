"""The gap and the error on adult, beside fairlearn's reductions on the same rows.

    pip install fairlearn
    python benchmarks/fairness.py DATA_FOLDER/adult.csv.gz --seeds 3

Neither model sees "sex". fairlearn's ExponentiatedGradient reweighs LightGBM, and its randomised
predictions are scored by their expectation. It bounds each group's distance from the overall rate,
so its bound is set to what allows the same gap between the two groups.
"""

import argparse
import warnings

import numpy as np
import polars as pl
from fairlearn import reductions
from lightgbm import LGBMClassifier

import surefit

GAP = 0.03
MOMENTS = {
    "demographic_parity": reductions.DemographicParity,
    "equal_opportunity": reductions.TruePositiveRateParity,
    "equalized_odds": reductions.EqualizedOdds,
}


def counted_rows(criterion, y):
    return {"demographic_parity": [y | ~y], "equal_opportunity": [y]}.get(criterion, [y, ~y])


def figures(criterion, selected, y, is_male):
    """The error and the gap, from each row's chance of being selected."""
    gaps = [
        abs(selected[rows & is_male].mean() - selected[rows & ~is_male].mean())
        for rows in counted_rows(criterion, y)
    ]
    return np.abs(selected - y).mean(), max(gaps)


def by_fairlearn(criterion, table, y, is_male, test):
    x = table.drop("sex", "income").to_dummies(pl.selectors.string()).to_numpy().astype(float)
    larger = max(is_male[rows].mean() for rows in counted_rows(criterion, y))
    learner = LGBMClassifier(n_jobs=1, verbosity=-1)
    moment = MOMENTS[criterion](difference_bound=GAP * larger)
    fitted = reductions.ExponentiatedGradient(learner, moment)
    fitted.fit(x[~test], y[~test].astype(int), sensitive_features=is_male[~test])
    members = zip(fitted.predictors_, fitted.weights_.sort_index(), strict=True)
    return sum(weight * member.predict(x[test]) for member, weight in members if weight)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adult")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--methods", default="lightgbm", help="empty for the usual search")
    given = parser.parse_args()
    table = surefit.read(given.adult)
    y, is_male = (table["income"] == ">50K").to_numpy(), (table["sex"] == "Male").to_numpy()
    options = {"trials": given.trials, "methods": given.methods or None, "jobs": 1, "test": 0.3}
    warnings.simplefilter("ignore")
    for seed in range(given.seeds):
        for criterion in MOMENTS:
            fairness = {"column": "sex", "criterion": criterion, "gap": GAP}
            model = surefit.fit(table, "income", fairness=fairness, seed=seed, **options)
            test = np.isin(np.arange(len(y)), model.test_rows)
            ours = (model.predict(table.filter(test).drop("sex")) == ">50K").astype(float)
            theirs = by_fairlearn(criterion, table, y, is_male, test)
            for name, selected in (("surefit", ours), ("fairlearn", theirs)):
                error, gap = figures(criterion, selected, y[test], is_male[test])
                print(f"{seed} {criterion:19} {name:9} error {error:.2%} gap {gap:.2%}", flush=True)


if __name__ == "__main__":
    main()
