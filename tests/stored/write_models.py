"""Writes a small model of each predictor shape, with what it predicts, for today's file format.

    python tests/stored/write_models.py

It adds only the files that are missing, so those of a release stay as they were written.
"""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import surefit
from surefit._record.model_file import FORMAT_VERSION

FOLDER = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
OTHERS = FOLDER / "other-kinds"
ROWS = 80
FEW_ROUNDS = {"rounds": 6}
ADDED_FEATURES = {"level_means": 2, "summaries": True}
FAIRNESS = {"column": "colour", "criterion": "demographic_parity", "gap": 0.3}

# Name: (target, methods, other options)
CASES = {
    "baseline": ("amount", {"baseline": {}}, {}),
    "linear": ("kind", {"linear": {}}, {"costs": {"high": 3, "low": 1, "mid": 1}}),
    "linear_splines": ("amount", {"linear": {"basis": "spline", "target_transform": "log"}}, {}),
    "linear_reduced": ("passed", {"linear": {"numbers": "quantile", "pca": 3, "select": 6}}, {}),
    "linear_text": ("passed", {"linear": {}}, {"ignore": ["a", "b"]}),
    "polynomial": ("amount", {"polynomial": {}}, {"ignore": ["note", "day", "colour"]}),
    "poisson": ("amount", {"poisson": {}}, {"metric": "poisson"}),
    "probit": ("passed", {"probit": {}}, {"priors": {"True": 0.2}}),
    "qda": ("kind", {"qda": {}}, {}),
    "naive_bayes": ("kind", {"naive_bayes": {}}, {"ignore": []}),
    "kde_bayes": ("passed", {"kde_bayes": {}}, {}),
    "knn": ("kind", {"knn": {}}, {"choose": "best"}),
    "nadaraya_watson": ("passed", {"nadaraya_watson": {}}, {"choose": "best"}),
    "loess": ("amount", {"loess": {}}, {"choose": "best", "ignore": ["note", "day", "colour"]}),
    "gaussian_process": ("amount", {"gaussian_process": {}}, {"choose": "best"}),
    "svm": ("kind", {"svm": {"kernel": "polynomial"}}, {"choose": "best"}),
    "kernel_ridge": ("kind", {"kernel_ridge": {"learn": "directions"}}, {"choose": "best"}),
    "kernel_logistic": ("passed", {"kernel_logistic": {}}, {"choose": "best"}),
    "tree": ("passed", {"tree": {}}, {}),
    "tree_linear_leaves": ("amount", {"tree": {"leaves": "linear"}}, {}),
    "forest": ("kind", {"random_forest": {"trees": 5}}, {}),
    "adaboost": ("amount", {"adaboost": FEW_ROUNDS}, {}),
    "lightgbm": ("kind", {"lightgbm": {**FEW_ROUNDS, "codes": True, "arithmetic": 2}}, {}),
    "xgboost": ("amount", {"xgboost": FEW_ROUNDS}, {"ignore": []}),
    "catboost": ("passed", {"catboost": FEW_ROUNDS}, {"choose": "best"}),
    "mlp": ("amount", {"mlp": {"width": 8, "depth": 2}}, {"choose": "best"}),
    "deep": ("kind", {"deep": {"width": 8}}, {"choose": "best"}),
    "convnet": ("passed", {"convnet": {}}, {"choose": "best"}),
    "blend": ("amount", {"linear": {}, "lightgbm": {"rounds": 40}, "knn": {}}, {}),
    "chaid": ("kind", {"chaid": {}}, {}),
    "tan": ("kind", {"tan": {}}, {}),
    "quantiles": ("amount", {"linear": {}}, {"quantiles": [0.1, 0.9]}),
    "own_loss": ("amount", {"linear": {}}, {"metric": lambda y, p: np.maximum(9 * (y - p), p - y)}),
    "fair": ("passed", {"linear": {}}, {"fairness": FAIRNESS}),
    "level_means": (
        "amount",
        {"lightgbm": FEW_ROUNDS | ADDED_FEATURES},
        {},
    ),
    "stack": ("kind", {"linear": {}, "knn": {}}, {"choose": "stack"}),
}


def make_table(rows, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows)).round(2)
    signal = 1.5 * a + np.abs(b) - 0.8 + 0.3 * rng.normal(size=rows)
    words = [["late", "poor", "slow", "torn"], ["good", "fine", "quick", "neat"]]
    inputs = {
        "a": a.tolist(),
        "b": [None if i % 9 == 0 else value for i, value in enumerate(b.tolist())],
        "colour": rng.choice(["red", "green", "blue"], rows).tolist(),
        "day": (np.datetime64("2020-01-01") + rng.integers(900, size=rows)).astype(str).tolist(),
        "note": [f"it was {' and '.join(rng.choice(words[int(s > 0)], 3))}" for s in signal],
    }
    targets = {
        "passed": (signal > 0).tolist(),
        "kind": np.array(["low", "mid", "high"])[np.digitize(signal, [-0.7, 0.7])].tolist(),
        "amount": np.exp(signal / 2).round(2).tolist(),
    }
    return inputs, targets


def make_pictures(rows, seed):
    """Grey squares of 8 by 8 pixels, brighter in the upper half where the target is true."""
    rng = np.random.default_rng(seed)
    passed = rng.random(rows) < 0.5
    pixels = rng.integers(100, size=(rows, 64)) + 150 * np.outer(passed, np.arange(64) < 32)
    return {f"p{j}": pixels[:, j].tolist() for j in range(64)}, {"passed": passed.tolist()}


def make_shops(rows, seed):
    """With a category of many levels, and a family of numbered columns."""
    inputs, targets = make_table(rows, seed)
    months = np.random.default_rng(seed).poisson(5, (4, rows))
    inputs["shop"] = [f"shop {'abcdef'[row % 6]}" for row in range(rows)]
    return inputs | {f"month_{j}": each.tolist() for j, each in enumerate(months)}, targets


def write(name, target, methods, options):
    make, own = make_table, {"ignore": ["note"], "types": {"note": "text"}}
    if name == "level_means":
        make = make_shops
    if name == "convnet":
        make, own = make_pictures, {"image_shape": (8, 8)}
    inputs, targets = make(3 * ROWS if "fairness" in options else ROWS, seed=0)
    options = {"methods": methods, "trials": len(methods), "folds": 2, **own, **options}
    model = surefit.fit({**inputs, target: targets[target]}, target, **options)
    assert name == "baseline" or model.leaderboard.filter(method="baseline")["weight"][0] == 0, name
    rows = make(12, seed=1)[0]
    expected = {"rows": rows, "predict": model.predict(rows).tolist(), "risk": model.risk.to_dict()}
    if model.classes:
        expected["predict_proba"] = model.predict_proba(rows).tolist()
        expected["predict_set"] = model.predict_set(rows, 0.8).tolist()
    else:
        expected["predict_interval"] = model.predict_interval(rows, 0.8).tolist()
    model.save(FOLDER / f"{name}.surefit")
    (FOLDER / f"{name}.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


def other_kinds():
    """By name: how to make a result that is no plain model, and the calls whose answers to keep."""
    inputs, targets = make_table(3 * ROWS, seed=0)
    inputs["a"] = [value + 12 * (row % 2) for row, value in enumerate(inputs["a"])]
    later, later_targets = make_table(ROWS, seed=2)
    plain = {"ignore": ["note"]}
    quick = {**plain, "trials": 1, "folds": 2}

    def updated(method):
        table = {**make_table(3 * ROWS, seed=0)[0], "amount": targets["amount"]}
        model = surefit.fit(table, "amount", methods=method, **quick)
        return model.update({**later, "amount": later_targets["amount"]})

    def several():
        return surefit.fit(inputs | targets, list(targets), methods="linear", **quick)

    kinds = {
        "clusters": (lambda: surefit.cluster(inputs, 2, **plain), ["predict"]),
        "anomalies": (lambda: surefit.anomalies(inputs, **plain), ["score", "p_value"]),
        "several_targets": (several, ["predict"]),
    }
    for method in ("pca", "kernel_pca", "autoencoder"):
        kinds[method] = partial(surefit.reduce, inputs, method=method, **plain), ["transform"]
    for method in ("linear", "lightgbm"):
        kinds[f"updated_{method}"] = partial(updated, method), ["predict", "novelty"]
    return kinds


def write_other(name, make, calls):
    result, rows = make(), make_table(12, seed=1)[0]
    answers = {call: np.asarray(getattr(result, call)(rows)).tolist() for call in calls}
    result.save(OTHERS / f"{name}.surefit")
    expected = {"rows": rows, "answers": answers}
    (OTHERS / f"{name}.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    OTHERS.mkdir(parents=True, exist_ok=True)
    for name, kind in other_kinds().items():
        if not (OTHERS / f"{name}.surefit").exists():
            write_other(name, *kind)
    for name, case in CASES.items():
        if not (FOLDER / f"{name}.surefit").exists():
            write(name, *case)
