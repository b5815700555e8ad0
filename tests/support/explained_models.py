"""Tables of known structure, and small models of them, for the tests of explanations."""

import warnings
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl

import surefit

ODD_NAME, ODD_LEVEL = '[bold]"kind" $x$', "<b>[/red]'c' $5"


def known_table(task="regression", rows=500, seed=0):
    """The target depends on `big`, `small` and the category, and not on the two noise columns."""
    rng = np.random.default_rng(seed)
    big, small, noise = rng.normal(size=(3, rows)).round(3)
    kind = rng.choice(["a", "b", ODD_LEVEL], rows)
    y = 3 * big + 1.2 * small + 3 * (kind == ODD_LEVEL) + 0.3 * rng.normal(size=rows)
    if task != "regression":
        names = np.array(["no", "yes"] if task == "binary" else ["low", "mid", "top"])
        y = names[np.digitize(y, [1] if task == "binary" else [-1, 2.5])]
    return pl.DataFrame(
        {
            "noise": noise,
            "big": 100 + 10 * big,
            "small": small,
            ODD_NAME: kind,
            "noise_level": rng.choice(["p", "q", "r"], rows),
            "y": y,
        }
    )


def media_table(rows=300):
    """The target depends on one word and on the date."""
    rng = np.random.default_rng(0)
    words = rng.choice(["parcel", "came", "today", "the", "box", "was", "red", "blue"], (rows, 7))
    angry, days = rng.random(rows) < 0.5, rng.integers(0, 700, rows)
    words[angry, 3] = "broken"
    return pl.DataFrame(
        {
            "note": [" ".join(row) for row in words],
            "sent": [date(2023, 1, 1) + timedelta(int(day)) for day in days],
            "noise": rng.normal(size=rows),
            "y": 5 * angry + days / 100 + 0.1 * rng.normal(size=rows),
        }
    )


QUICK = {
    "lightgbm": {"rounds": 25, "learning_rate": 0.25, "leaves": 8},
    "xgboost": {"rounds": 20, "learning_rate": 0.3, "depth": 3},
    "catboost": {"rounds": 20, "learning_rate": 0.3, "depth": 3},
    "extra_trees": {"trees": 10},
}


def quick_fit(table, *methods, **options):
    named = {name: QUICK.get(name, {}) for name in methods}
    options = {"choose": "best", "folds": 3, "trials": len(methods), "jobs": 1} | options
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", surefit.SurefitWarning)
        return surefit.fit(table, "y", methods=named, **options)


@cache
def known_model(task, *methods, **options):
    return quick_fit(known_table(task), *methods, **options)


@cache
def media_model(method="linear"):
    return quick_fit(media_table(), method, types={"note": "text"})
