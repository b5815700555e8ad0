"""Running an exported model on the real engines, and setting it beside `predict`."""

import sqlite3
import warnings
from contextlib import closing

import numpy as np
import polars as pl

SQL_TYPES = {
    pl.String: "TEXT",
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime("us"): "TIMESTAMP",
    pl.Datetime("us", "UTC"): "TIMESTAMPTZ",
}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def run_onnx(path, model, frame):
    """`model` has `columns`, as a `Model` has."""
    import onnxruntime

    def cells(column, kind):
        if kind == "category":
            return column.cast(pl.String).fill_null("").to_numpy()
        if kind == "date":
            return column.cast(pl.Datetime("us")).dt.epoch("us").to_numpy() / 86_400e6
        return column.cast(pl.Float64).to_numpy()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    inputs = {name: cells(frame[name], kind)[:, None] for name, kind in model.columns.items()}
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def run_sql(query, dialect, frame, table="data", postgres=None):
    """The result's columns by name."""
    rows, mark = frame.rows(), "?"
    if dialect == "duckdb":
        import duckdb

        connection = duckdb.connect(config={"threads": 1})
    elif dialect == "sqlite":
        connection = sqlite3.connect(":memory:")
        rows = [[c.isoformat() if hasattr(c, "isoformat") else c for c in row] for row in rows]
    else:
        import psycopg

        connection = psycopg.connect(
            postgres, options="-c jit=off", cursor_factory=psycopg.RawCursor
        )
        mark = "${}"
    with closing(connection):
        columns = ", ".join(f"{quote(name)} {SQL_TYPES[t]}" for name, t in frame.schema.items())
        cursor = connection.cursor()
        marks = ", ".join(mark.format(place + 1) for place in range(frame.width))
        if dialect == "duckdb":
            cursor.register("given", frame.to_arrow())
            cursor.execute(f"CREATE TEMP TABLE {quote(table)} AS SELECT * FROM given")
        else:
            cursor.execute(f"CREATE TEMP TABLE {quote(table)} ({columns})")
            cursor.executemany(f"INSERT INTO {quote(table)} VALUES ({marks})", rows)
        found = cursor.execute(query).fetchall()
        return {each[0]: [row[j] for row in found] for j, each in enumerate(cursor.description)}


def run_exported(model, target, frame, folder, postgres=None):
    """The predictions, and a matrix of the probabilities or of prediction, low and high."""
    if target == "onnx":
        model.export(path := folder / "model.onnx")
        found = run_onnx(path, model, frame)
        columns = [
            values for name, values in found.items() if name != "prediction" or not model.classes
        ]
        return found["prediction"][:, 0].tolist(), np.hstack(columns)
    model.export(path := folder / "model.sql", dialect=target)
    found = run_sql(path.read_text("utf-8"), target, frame, postgres=postgres)
    return found["prediction"], np.array(list(found.values())[bool(model.classes) :], float).T


def predicted(model, frame):
    with warnings.catch_warnings():
        # Of unseen levels and odd values, which are there on purpose.
        warnings.simplefilter("ignore", UserWarning)
        points = model.predict(frame, allow_broken=True)
        if model.classes:
            return points.tolist(), model.predict_proba(frame, allow_broken=True)
        ends = model.predict_interval(frame, allow_broken=True)
    return points.tolist(), np.column_stack([points, ends])


def assert_exports_alike(model, target, frame, folder, postgres=None):
    labels, numbers = run_exported(model, target, frame, folder, postgres)
    due_labels, due = predicted(model, frame)
    np.testing.assert_allclose(numbers, due, rtol=0, atol=1e-6)
    if model.classes:
        assert labels == due_labels
