"""The regions that each classifier draws, and k nearest neighbours from k = 1 to nearly all rows.

    python examples/decision_regions.py two_class.csv --target class

It takes any table with a class and two number columns.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import surefit
from surefit import plot

CLASSIFIERS = (
    "linear,lasso,elastic_net,subset,polynomial,probit,cloglog,perceptron,linear_svm,lda,qda,"
    "naive_bayes,tan,kde_bayes,knn,nadaraya_watson,svm,kernel_ridge,kernel_logistic,tree,chaid,"
    "bagging,random_forest,extra_trees,adaboost,lightgbm,xgboost,catboost,mlp,deep"
)
# No test rows: every row is cross-validated, and the model is then fitted to them all.
OPTIONS = {
    "task": "classification",
    "metric": "error",
    "protocol": "bbc",
    "trials": 1,
    "jobs": 1,
    "progress": False,
}
MOST_NEIGHBOURS = 197


def draw_regions(model, table, target, title, ax, resolution):
    plot.decision_regions(model, table.drop(target), table[target], resolution=resolution, ax=ax)
    ax.set(title=title, xlabel="", ylabel="", xticks=[], yticks=[])
    ax.get_legend().remove()


def draw_classifiers(table, target, names, resolution):
    models = {}
    for name in names:
        try:
            models[name] = surefit.fit(table, target, methods=[name], **OPTIONS)
        except surefit.SurefitError as error:
            print(f"Left out: {error}")
    across = math.ceil(math.sqrt(1.5 * len(models))) or 1
    down = math.ceil(len(models) / across) or 1
    figure = Figure(figsize=(2.3 * across, 2.3 * down + 0.5), layout="constrained")
    for place, (name, model) in enumerate(models.items(), start=1):
        is_beaten = model.leaderboard.filter(method=name)["weight"].sum() == 0
        title = f"{name}: {'lost to guessing' if is_beaten else format(model.risk.estimate, '.0%')}"
        draw_regions(
            model, table, target, title, figure.add_subplot(down, across, place), resolution
        )
    figure.suptitle("{1} against {0}, with each method's estimated error".format(*table.columns))
    return figure


def draw_neighbours(table, target, points, resolution):
    most = min(MOST_NEIGHBOURS, len(table) - 2)
    # Odd, so that two classes cannot tie.
    counts = sorted({int(k) | 1 for k in np.geomspace(1, most, points).round()})
    models, errors = {}, {"training": [], "leave-one-out": []}
    for k in counts:
        methods = {"knn": {"k": k, "weights": "uniform"}}
        model = surefit.fit(table, target, methods=methods, folds="loo", **OPTIONS)
        errors["training"].append(np.mean(model.predict(table) != table[target].to_numpy()))
        errors["leave-one-out"].append(model.leaderboard.filter(method="knn")["cv"][0])
        models[k] = model
    best = counts[np.argmin(errors["leave-one-out"])]

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=(2, 3))
    shown = sorted(
        {best, *(counts[round(share * (len(counts) - 1))] for share in (0, 0.2, 0.8, 1))}
    )
    for k, ax in zip(shown, top.subplots(1, len(shown), squeeze=False)[0], strict=True):
        draw_regions(models[k], table, target, f"k = {k}", ax, resolution)
    ax = bottom.subplots()
    plot.path_curve(counts, errors, setting="k", metric="error", chosen=best, log=True, ax=ax)
    print(f"Least leave-one-out error: {min(errors['leave-one-out']):.1%}, at k = {best}")
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a table")
    parser.add_argument("--target", required=True, help="the class to predict")
    parser.add_argument("--columns", nargs=2, help="by default, the first two number columns")
    parser.add_argument("--methods", default=CLASSIFIERS, help="names, with commas between")
    parser.add_argument("--points", type=int, default=20, help="values of k to try")
    parser.add_argument("--resolution", type=int, default=150, help="grid points along an axis")
    parser.add_argument("-o", "--output", type=Path, default=Path(), help="a folder")
    given = parser.parse_args(arguments)
    try:
        table, target = surefit.read(given.data), given.target
        if target not in table.columns:
            parser.error(f"--target must be one of the columns {table.columns}")
        numbers = table.drop(target).select(pl.selectors.numeric()).columns
        columns = given.columns or numbers[:2]
        if len(set(columns) & set(numbers)) != 2:
            parser.error(f"--columns must be two of the number columns {numbers}")
        table = table.select(*columns, target).drop_nulls()
        figures = {
            "classifiers": draw_classifiers(
                table, target, given.methods.split(","), given.resolution
            ),
            "neighbours": draw_neighbours(table, target, max(given.points, 2), given.resolution),
        }
    except surefit.SurefitError as error:
        parser.error(str(error))
    given.output.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(given.output / f"{name}.png", dpi=100)
        print(f"Saved {given.output / name}.png")


if __name__ == "__main__":
    main()
