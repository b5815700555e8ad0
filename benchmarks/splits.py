"""The split and the error that every tool in the accuracy benchmark is held to."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

SETS_HELP = 'comma-separated names, "aside" or "development"; default: every benchmark set'


def benchmark_sets(folder: Path, names: str | None = None) -> list[dict]:
    entries = json.loads((folder / "datasets.json").read_text())
    chosen = [entry for entry in entries if entry["role"] == "benchmark"]
    if names is None:
        return chosen
    if names in ("aside", "development"):
        return [entry for entry in chosen if is_set_aside(entry, entries) == (names == "aside")]
    by_name = {entry["name"]: entry for entry in entries}
    return [by_name[name] for name in names.split(",")]


def is_set_aside(entry: dict, entries: list[dict]) -> bool:
    """Every third table of each family of the suite, by its position in datasets.json.

    Nothing is learnt or chosen from these, so that the figures measured on them are fair.
    """
    if "family" not in entry:
        return False
    family = [each for each in entries if each["family"] == entry["family"]]
    return family.index(entry) % 3 == 2


def read_split(folder: Path, entry: dict, split: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two thirds to learn from and a third to measure on. Class labels are text."""
    table = pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""])
    strata = None
    if entry["task"] != "regression":
        strata = table[entry["target"]] = table[entry["target"]].astype(str)
    return train_test_split(table, test_size=1 / 3, random_state=split, stratify=strata)


def error_of(truth: pd.Series, predicted: np.ndarray, classes: list | None) -> float:
    """Log loss of probabilities whose columns are the sorted `classes`; or RMSE."""
    if classes is None:
        return float(np.sqrt(np.mean((truth.to_numpy() - predicted) ** 2)))
    return float(log_loss(truth, predicted, labels=classes))


def median_seconds(call: Callable[[], object], runs: int = 11) -> float:
    timings = []
    for _ in range(runs):
        started = time.perf_counter()
        call()
        timings.append(time.perf_counter() - started)
    return median(timings)
