"""Fits each development set without free text, exports it, and runs it on the real engines.

For each format it prints the largest absolute difference from `predict` (probabilities, or the
prediction and both ends), the labels that differ, the file's size, and the processor seconds to
write it and to load and run it. The rows are test rows, a fifth of whose cells are blanked or given
an unseen level. PostgreSQL's own processor time is not counted, so its figure is wall time.

    python benchmarks/export.py DATA_FOLDER [--sets adult,iris] [--budget 60 | --trials 12]
"""

import argparse
import contextlib
import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import surefit
from surefit._schema.encoding import to_frame
from surefit._schema.new_rows import read_rows

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))
from exported_models import predicted, run_onnx, run_sql
from postgres_server import running_postgres


def spoilt_rows(model, path, count):
    columns, random = model._run.columns, np.random.default_rng(0)
    rows = read_rows(str(path), columns).rows.take(random.permutation(model.test_rows)[:count])
    frame, spoilt = to_frame(rows, columns), []
    for column in frame:
        column = column.scatter(np.flatnonzero(random.random(len(column)) < 0.1), None)
        if column.dtype == pl.String:
            column = column.scatter(np.flatnonzero(random.random(len(column)) < 0.1), "unseen!")
        spoilt.append(column)
    return pl.DataFrame(spoilt)


def measure(model, target, frame, folder, postgres):
    clock = time.monotonic if target == "postgres" else time.process_time
    path, start = folder / ("m.onnx" if target == "onnx" else "m.sql"), time.process_time()
    model.export(path, dialect=None if target == "onnx" else target)
    writing, start = time.process_time() - start, clock()
    if target == "onnx":
        found = run_onnx(path, model, frame)
    else:
        found = run_sql(path.read_text("utf-8"), target, frame, postgres=postgres)
    running = clock() - start
    labels, due = predicted(model, frame)
    numbers = np.column_stack(list(found.values())[bool(model.classes) :])
    wrong = np.count_nonzero(np.ravel(found["prediction"]) != labels) if model.classes else 0
    return (
        f"{np.abs(numbers - due).max():9.1e} {wrong:6} {path.stat().st_size / 1e6:8.2f} "
        f"{writing:7.1f} {running:7.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", help="Names, with commas between. Default: all.")
    parser.add_argument("--formats", default="onnx,duckdb", help="Also postgres and sqlite.")
    parser.add_argument("--budget", type=float)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--models", type=Path, help="A folder in which fitted models are kept.")
    given = parser.parse_args()
    sets = {each["name"]: each for each in json.loads((given.data / "datasets.json").read_text())}
    formats = given.formats.split(",")
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    print(f"{'set':26} {'format':8} {'largest':>9} labels {'MB':>8} {'write':>7} {'run':>7}")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(running_postgres()) if "postgres" in formats else None
        for name in given.sets.split(",") if given.sets else sets:
            path, saved = (
                given.data / sets[name]["file"],
                (given.models or folder) / f"{name}.surefit",
            )
            if not saved.exists():
                limits = {"budget": given.budget, "trials": given.trials, "jobs": given.jobs}
                surefit.fit(path, sets[name]["target"], **limits).save(saved)
            model = surefit.load(saved)
            print(f"{name}: {', '.join(model._run.search.shares())}")
            frame = spoilt_rows(model, path, given.rows)
            for target in formats:
                try:
                    figures = measure(model, target, frame, folder, postgres)
                except surefit.SurefitError as error:
                    figures = f"refused: {error}"
                print(f"{name:26} {target:8} {figures}", flush=True)


if __name__ == "__main__":
    main()
