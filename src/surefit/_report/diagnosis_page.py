"""The report of `diagnose`, from its dict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from surefit import plot
from surefit._report.html import Block, Gallery, Picture, Section, Text, picture, write_document
from surefit._utils.arrays import Floats
from surefit._utils.files import PathLike
from surefit._utils.formatting import counted

Record = Mapping[str, Any]
# A longer path has only some of its values written under it.
MOST_TICKS = 6


def write_diagnosis_report(
    about: Record, draw_regions: Callable[[Axes], object] | None, path: PathLike
) -> None:
    subtitle = f"{about['source']}: {counted(about['rows'], 'row')}, {about['folds']:,} folds"
    sections = [
        Section("The fit", [Gallery([_learning_curve(about), *_along_the_path(about)])]),
        Section("What it predicts", list(_regions(about, draw_regions))),
        Section("Advice", [Text(about["advice"]["text"], is_lead=True)]),
    ]
    write_document(path, f'{about["method"]}, diagnosed on "{about["target"]}"', subtitle, sections)


def _series(lines: Sequence[Record], key: str) -> Floats:
    return np.array([line[key] for line in lines], dtype=float)


def _errors(about: Record, lines: Sequence[Record]) -> dict[str, Any]:
    return {
        "losses": {key: _series(lines, key) for key in ("training", "validation")},
        "band": (_series(lines, "low"), _series(lines, "high")),
        "metric": about["label"],
    }


def _learning_curve(about: Record) -> Picture:
    curve = about["learning_curve"]
    return picture(
        "Learning curve",
        f"With the {100 * about['level']:g}% interval of validation. If that curve is still "
        "improving, more rows will help. If the two have met, they will not.",
        lambda ax: plot.learning_curve(_series(curve, "rows"), **_errors(about, curve), ax=ax),
    )


def _along_the_path(about: Record) -> Iterator[Picture]:
    points, setting = about["path"], about["setting"]
    places = np.arange(len(points))
    ticks = np.unique(np.linspace(0, places[-1], MOST_TICKS).round().astype(int))
    values = [points[place]["value"] for place in ticks]
    labels = ["" if not setting else "∞" if value is None else f"{value:.4g}" for value in values]
    name = f"{setting}, from the simplest fit to the most flexible" if setting else "The one fit"

    def drawing(**curves: Any) -> Callable[[Axes], object]:
        def draw(ax: Axes) -> None:
            plot.path_curve(places, **curves, setting=name, chosen=about["best_point"], ax=ax)
            ax.set_xticks(ticks, labels)

        return draw

    yield picture(
        "Training against validation",
        "The dashed line is the fit that was chosen. Where both are poor, it fits too little; "
        "where training improves and validation worsens, too much.",
        drawing(**_errors(about, points)),
    )
    keys = {"bias² + noise": "bias_and_noise", "variance": "variance", "total": "total"}
    yield picture(
        "Bias and variance",
        "Of models trained on bootstrap samples. Variance is how much they disagree. One table "
        "cannot tell bias from noise.",
        drawing(
            losses={label: _series(about["bias_variance"], key) for label, key in keys.items()},
            metric="Brier score" if about["task"] == "classification" else "Squared error",
        ),
    )


def _regions(about: Record, draw: Callable[[Axes], object] | None) -> Iterator[Block]:
    if draw is None:
        yield Text("Regions are drawn over two columns of numbers, and this table has fewer.")
        return
    is_regression = about["task"] == "regression"
    caption = (
        f"The {'prediction' if is_regression else 'likeliest class'} of one fold's chosen fit, "
        "over the two number columns that move it most. The others are held at their medians or "
        "commonest values. A corner may hold no rows."
    )
    title = "Predictions on two columns" if is_regression else "Decision regions"
    yield Gallery([picture(title, caption, draw, height=3.8)])
