"""Training error falls with a polynomial's degree; cross-validated error shows where to stop.

    python examples/polynomial_degree.py eucalyptus.csv --x circ --target ht

It takes any table with two number columns, and draws LOESS beside the polynomials.
"""

import argparse

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import surefit
from surefit import plot
from surefit.estimators import Loess


def fit(table, target, method, settings):
    """Cross-validates on every row, and then fits to them all."""
    options = {"task": "regression", "protocol": "bbc", "trials": 1, "jobs": 1, "progress": False}
    model = surefit.fit(table, target, methods={method: settings}, **options)
    return model, model.leaderboard.filter(method=method)["cv"][0]


def training_rmse(model, table):
    return np.sqrt(np.mean((model.predict(table) - table[model.target].to_numpy()) ** 2))


def draw(table, x, target, most_degree):
    degrees = range(1, most_degree + 1)
    fits = [fit(table, target, "polynomial", {"degree": degree}) for degree in degrees]
    errors = {
        "training": [training_rmse(model, table) for model, _ in fits],
        "cross-validated": [error for _, error in fits],
    }
    best = degrees[np.argmin(errors["cross-validated"])]
    _, loess_error = fit(table, target, "loess", {"span": 0.75, "degree": 2})

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    curves, path = figure.subplots(1, 2)
    grid = np.linspace(table[x].min(), table[x].max(), 200)
    curves.scatter(table[x], table[target], s=8, color="0.75")
    for degree in sorted({1, best, most_degree}):
        curves.plot(grid, fits[degree - 1][0].predict({x: grid}), label=f"degree {degree}")
    loess = Loess(span=0.75, degree=2).fit(table.select(x).to_numpy(), table[target].to_numpy())
    curves.plot(grid, loess.predict(grid[:, np.newaxis]), "k--", label="LOESS")
    margin = 0.1 * (table[target].max() - table[target].min())
    curves.set(xlabel=x, ylabel=target)
    curves.set_ylim(table[target].min() - margin, table[target].max() + margin)
    curves.legend()

    plot.path_curve(degrees, errors, setting="degree", metric="RMSE", chosen=best, ax=path)
    path.axhline(loess_error, color="k", linestyle="--")
    path.annotate(
        "LOESS, cross-validated", (best + 0.2, loess_error), (0, 8), textcoords="offset points"
    )

    print("degree  training  cross-validated")
    for degree, training, validated in zip(degrees, *errors.values(), strict=True):
        print(f"{degree:6}  {training:8.4g}  {validated:15.4g}{'  best' * (degree == best)}")
    print(f" LOESS  {'':8}  {loess_error:15.4g}")
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a table")
    parser.add_argument("--target", required=True, help="the number to predict")
    parser.add_argument("--x", required=True, help="the number to predict it from")
    parser.add_argument("--degree", type=int, default=10, help="the highest degree")
    parser.add_argument("-o", "--output", default="polynomial_degree.png")
    given = parser.parse_args(arguments)
    try:
        table = surefit.read(given.data)
        numbers = table.select(pl.selectors.numeric()).columns
        if given.x == given.target or not {given.x, given.target} <= set(numbers):
            parser.error(f"--x and --target must be two of the number columns {numbers}")
        table = table.select(given.x, given.target).drop_nulls()
        draw(table, given.x, given.target, max(given.degree, 1)).savefig(given.output, dpi=100)
    except surefit.SurefitError as error:
        parser.error(str(error))
    print(f"Saved {given.output}")


if __name__ == "__main__":
    main()
