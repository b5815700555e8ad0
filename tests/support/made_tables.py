"""Small tables with a known structure, for the tests of `fit`."""

import numpy as np
import polars as pl

QUICK = {"methods": ["linear", "lightgbm"], "trials": 2}


def made_table(task="binary", rows=300, seed=0):
    """The target "y" depends on a, b and colour, and not on noise. Some values of b are missing."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, rows))
    colour = rng.choice(["red", "green", "blue"], rows)
    signal = 2 * a + 1.5 * np.abs(b) + (colour == "red") - 1.5 + 0.5 * rng.normal(size=rows)
    y = {
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 1])],
        "regression": signal,
    }[task]
    b = pl.Series(np.where(rng.random(rows) < 0.05, np.nan, b), nan_to_null=True)
    return pl.DataFrame({"a": a, "b": b, "colour": colour, "noise": noise, "y": y})


def outputs_of(model, rows):
    return model.predict_proba(rows) if model.classes else model.predict(rows)
