"""Writes format-1/spellings.surefit. Run it with a version of surefit that writes format 1.

That version read 50% as 50, 107k as 107, "85 Mill Rd" as 85, and the year 45 as 2045.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import surefit

PATH = Path(__file__).with_name("format-1") / "spellings.surefit"


def make_table(rows, seed):
    n = np.random.default_rng(seed).integers(10, 60, size=(8, rows))
    forms = {
        "discount": "{}%",
        "followers": "{}k",
        "funding": "${}.5bn",
        "address": "{} Mill Rd",
        "date_of_birth": "26/05/{}",
        "order_date": "450{}",
        "runtime": "1:{}",
    }
    table = {name: list(map(form.format, n[j])) for j, (name, form) in enumerate(forms.items())}
    table["grade"] = np.where(n[7] < 25, "GOOD", np.where(n[7] < 40, "good", "bad")).tolist()
    return table, [f"{total}%" for total in n.sum(axis=0)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    inputs, target = make_table(80, seed=0)
    model = surefit.fit({**inputs, "y": target}, "y", methods=["linear"], trials=1, folds=2)
    rows, truth = make_table(12, seed=1)
    expected = {
        "rows": rows,
        "predict": model.predict(rows).tolist(),
        "predict_interval": model.predict_interval(rows, 0.8).tolist(),
        "risk": model.risk.to_dict(),
        "truth": truth,
        "rmse": model.evaluate({**rows, "y": truth})["rmse"].estimate,
    }
    model.save(PATH)
    PATH.with_suffix(".json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
