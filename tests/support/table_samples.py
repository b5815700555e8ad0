"""Helpers for the tests of reading tables."""

import datetime
import io
import random
import warnings

import polars as pl

import surefit
from surefit._schema.kinds import infer_columns
from surefit._schema.table import load_table


def warned(function, *arguments, **options):
    """The result of a call, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*arguments, **options)
    return result, "\n".join(str(warning.message) for warning in caught)


def file_of(text):
    return io.BytesIO(text if isinstance(text, bytes) else text.encode())


def read(text, **options):
    return warned(surefit.read, file_of(text), **options)


def columns_of(source, **options):
    table = warned(load_table, source, **options)[0]
    return infer_columns(table, table.frame.columns, None, options.get("types", {}))[0]


def customers(rows=30):
    """A table with a column of each type, and some gaps."""
    rng = random.Random(0)
    start = datetime.datetime(2023, 1, 1)

    def some(draw):
        return [draw() for _ in range(rows)]

    return pl.DataFrame(
        {
            "city": some(lambda: rng.choice(["Köln", "Paris", "Washington, D.C.", None])),
            "zip": some(lambda: rng.choice(["01234", "98765", "00501"])),
            "joined": some(lambda: (start + datetime.timedelta(rng.randrange(400))).date()),
            "seen": some(lambda: start + datetime.timedelta(minutes=rng.randrange(500_000))),
            "amount": some(lambda: round(rng.uniform(-500, 25_000), 2)),
            "visits": some(lambda: rng.choice([None, rng.randrange(30_000), rng.randrange(9)])),
            "member": some(lambda: rng.random() < 0.5),
            "label": some(lambda: rng.choice(["good", "bad"])),
        }
    )
