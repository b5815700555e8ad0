"""Writes small checkpoints, with what their runs predicted, for today's file format.

    python tests/stored/write_checkpoints.py

It adds only the folders that are missing, so those of a release stay as they were written.
"""

import csv
import json
import warnings
from pathlib import Path

import numpy as np

import surefit
from surefit._record.model_file import FORMAT_VERSION

FOLDER = Path(__file__).with_name(f"format-{FORMAT_VERSION}") / "checkpoints"
BOOSTER = {"lightgbm": {"rounds": 8, "codes": True}}
CASES = {
    "levels": {
        "target": "passed",
        "ignore": ["amount", "note"],
        "methods": {"linear": {"penalty": 0.01}},
    },
    "text": {"target": "passed", "ignore": ["amount"], "methods": {"naive_bayes": {}}},
    "booster": {"target": "amount", "ignore": ["passed", "note"], "methods": BOOSTER},
    "kernel": {"target": "amount", "ignore": ["passed", "note"], "methods": {"kernel_ridge": {}}},
    "no_rows": {
        "target": "amount",
        "ignore": ["passed"],
        "methods": {"tree": {}},
        "keep_rows": False,
    },
}


def write_table(path, rows=90):
    rng = np.random.default_rng(0)
    size = rng.normal(size=rows).round(2)
    town = np.where(rng.random(rows) < 0.7, rng.integers(3, size=rows), rng.integers(3, 15, rows))
    signal = size + town % 2 + 0.3 * rng.normal(size=rows)
    words = [["late", "poor", "slow", "torn"], ["good", "fine", "quick", "neat"]]
    notes = [f"it was {' '.join(rng.choice(words[int(s > 0.5)], 3))}" for s in signal]
    notes[:4] = [f"{note} for quixby" for note in notes[:4]]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["size", "town", "note", "passed", "amount"])
        towns = [f"town {chr(97 + number)}" for number in town]
        passed = np.where(signal > 0.5, "yes", "no")
        writer.writerows(zip(size, towns, notes, passed, (10 + signal).round(2), strict=True))


def write(name, options):
    options = {**options, "trials": 1, "folds": 2, "jobs": 1}
    model = surefit.fit(FOLDER / "table.csv", checkpoint=FOLDER / name, **options)
    predict = model.predict_proba if model.classes else model.predict
    expected = {"options": options, "outputs": predict(FOLDER / "table.csv").tolist()}
    (FOLDER / name / "lock").unlink()
    (FOLDER / f"{name}.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "table.csv").exists():
        write_table(FOLDER / "table.csv")
    for name, options in CASES.items():
        if not (FOLDER / name).exists():
            write(name, options)
