"""How often `Model.monitor` raises a false alarm on rows that come in groups.

The models are tested on many groups, so their stated limits leave little slack.
Run: python benchmarks/monitoring_groups.py
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import surefit

MODELS, BATCHES, GROUPS, ROWS = 10, 20, 100, 20


def visits(rng, groups, first=0, spread=1.0):
    """Each subject has a size and an error of their own."""
    size, own = np.repeat(rng.normal(size=(2, groups)), ROWS, axis=1)
    x, subject = rng.normal(size=len(own)), first + np.arange(len(own)) // ROWS
    return pl.DataFrame({"subject": subject, "size": size, "x": x, "y": x + spread * own})


def batch_run(rng, model):
    batch = visits(rng, GROUPS)
    aware, unaware = model.monitor(batch), model.monitor(batch.drop("subject"))
    with tempfile.TemporaryDirectory() as folder:
        for week in range(3):
            rows = batch.with_columns(pl.col("x", "y") + week / 100)
            again = model.monitor(rows, Path(folder, "state.json"))
    return {
        "False alarm": aware.alarm,
        "False drift": bool(aware.drifted),
        "False alarm without the group column": unaware.alarm,
        "False drift without the group column": bool(unaware.drifted),
        "False alarm over three batches of the same groups": again.alarm,
        "Alarm at 1.5 times the error": model.monitor(visits(rng, GROUPS, spread=1.5)).alarm,
    }


def main():
    rng, found = np.random.default_rng(0), []
    options = {"methods": ["linear"], "trials": 1, "jobs": 1, "group": "subject"}
    for _ in range(MODELS):
        model = surefit.fit(visits(rng, 60), "y", test=visits(rng, 9000, 60)[::ROWS], **options)
        found += [batch_run(rng, model) for _ in range(BATCHES)]
    for shares in pl.DataFrame(found).mean():
        print(f"{shares.name}: {shares.item():.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    main()
