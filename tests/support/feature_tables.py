"""Small tables, already as rows, for the tests of features and networks."""

import numpy as np

from surefit._features.base import Recipe
from surefit._features.fitting import fit_features
from surefit._schema.columns import Column, Rows


def table(**named):
    """Columns and rows. A value is an array of numbers, or a pair of a kind and an array."""
    columns, values, texts = [], [], {}
    for name, given in named.items():
        kind, cells = given if isinstance(given, tuple) else ("number", given)
        levels = ()
        if kind in ("text", "image"):
            texts[name], cells = np.array(cells, dtype=object), np.full(len(cells), np.nan)
        elif kind == "category":
            levels = tuple(f"L{level:03}" for level in range(int(np.nanmax(cells)) + 1))
        columns.append(Column(name, kind, levels))
        values.append(np.asarray(cells, dtype=float))
    return tuple(columns), Rows(np.column_stack(values), texts)


def numbers(x):
    return table(**{f"x{j}": x[:, j] for j in range(x.shape[1])})


def fit(
    data, y=None, classes=0, weight=None, group=None, time=None, monotone=(), fewest=1, **recipe
):
    columns, rows = data
    y = np.arange(len(rows), dtype=float) if y is None else y
    return fit_features(
        Recipe(**recipe),
        columns,
        rows,
        y,
        weight,
        classes,
        0,
        group=group,
        time=time,
        monotone=monotone,
        fewest=fewest,
    )


def names(transform):
    return [feature.name for feature in transform.features]


def column(transform, x, name):
    return x[:, names(transform).index(name)]


def mixed_table(rows=300, seed=0):
    """Every ordinary kind of column, with gaps; and a target of three classes."""
    random = np.random.default_rng(seed)
    gappy = np.where(random.random(rows) < 0.2, np.nan, random.lognormal(size=rows))
    words = np.array(["red", "green", "blue", "Äpfel", "42", "cheap!", "now"])
    notes = [" ".join(random.choice(words, 4)) if row % 9 else None for row in range(rows)]
    data = table(
        plain=random.normal(size=rows),
        gappy=gappy,
        flag=random.integers(2, size=rows),
        store_id=random.integers(20, size=rows) * 1013,
        colour=("category", np.where(np.isnan(gappy), np.nan, random.integers(4, size=rows))),
        town=("category", random.integers(60, size=rows)),
        start=("date", 19000 + random.uniform(0, 800, rows)),
        end=("date", 19900 + random.integers(100, size=rows)),
        note=("text", notes),
    )
    return data, random.integers(3, size=rows)
