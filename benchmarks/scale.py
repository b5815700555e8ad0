"""Time, error and memory on large tables: python benchmarks/scale.py [--part NAME ...]

budget  1 million rows × 50 columns in 120 s, against default LightGBM (the default part)
trials  a fixed number of trials at 10 thousand, 100 thousand and 1 million rows
huge    10 million rows

Each fit runs in a fresh process that reads a Parquet file, and is scored on new rows. Memory is the
peak over that process and its workers together, with shared pages counted once.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

COLUMNS = 50
NEW_ROWS = 200_000
CHUNK_ROWS = 500_000


def synthetic(rows, columns=COLUMNS, seed=0):
    """A binary target with linear, curved and joint effects, noise, and many useless columns."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((columns, rows))
    score = np.linspace(0.8, 0.1, 8) @ x[:8] + x[8] * x[9] + np.sin(2 * x[10]) + np.abs(x[11]) - 0.8
    score += np.where(x[12] > 0.5, x[13], -0.5 * x[14]) + 0.7 * (x[15] > 0) * (x[16] > 0) * x[17]
    y = rng.random(rows) < 1 / (1 + np.exp(-score))
    return pl.DataFrame({**{f"x{i}": x[i] for i in range(columns)}, "y": y.astype(np.int8)})


def write_table(path, rows):
    parts = []
    for start in range(0, rows, CHUNK_ROWS):
        parts.append(path.with_suffix(f".{start}"))
        synthetic(min(CHUNK_ROWS, rows - start), seed=1 + start).write_parquet(parts[-1])
    pl.scan_parquet(parts).sink_parquet(path)
    for part in parts:
        part.unlink()


def fit_surefit(path, options):
    import surefit

    model = surefit.fit(path, "y", progress=False, **options)
    return lambda rows: model.predict_proba(rows)[:, 1]


def fit_lightgbm(path, options):
    import lightgbm

    table = pl.read_parquet(path)
    model = lightgbm.LGBMClassifier(verbose=-1).fit(table.drop("y").to_numpy(), table["y"])
    return lambda rows: model.booster_.predict(rows.drop("y").to_numpy())


def fit_and_score(name, path, options):
    """Runs in the fresh process. Its first line marks the end of what is measured."""
    started = time.perf_counter()
    predict = {"surefit": fit_surefit, "LightGBM": fit_lightgbm}[name](path, options)
    print(time.perf_counter() - started, flush=True)
    rows = synthetic(NEW_ROWS)
    y, p = rows["y"].to_numpy(), predict(rows)
    print(np.mean((p > 0.5) != y), -np.mean(np.log(np.where(y, p, 1 - p))))


def memory_of(process):
    """Proportional set size, summed: a page that several processes map is counted once."""
    total = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            usage = member.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


def measure(name, path, options):
    """Seconds, peak bytes, error and log loss."""
    with tempfile.TemporaryFile("w+") as output:
        job = json.dumps([name, str(path), options])
        process = psutil.Popen([sys.executable, __file__, "--job", job], stdout=output)
        peak = 0
        while process.poll() is None and not output.tell():
            with suppress(psutil.Error):
                peak = max(peak, memory_of(process))
            time.sleep(0.1)
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, name)
        output.seek(0)
        seconds, error, log_loss = map(float, output.read().split())
    return seconds, peak, error, log_loss


def compare(rows, options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        write_table(path, rows)
        peer, own = measure("LightGBM", path, {}), measure("surefit", path, options)
    label = "surefit, " + ", ".join(f"{name}={value:g}" for name, value in options.items())
    for name, (seconds, peak, error, log_loss) in (("default LightGBM", peer), (label, own)):
        print(
            f"| {rows:,} | {name} | {seconds:.1f} | {peak / 1e9:.2f} "
            f"| {peak / (8 * COLUMNS * rows):.1f} | {error:.2%} | {error / peer[2]:.3f} "
            f"| {log_loss:.4f} | {log_loss / peer[3]:.3f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--part", nargs="+", choices=["budget", "trials", "huge"])
    parser.add_argument("--rows", type=int, nargs="+", help="in place of the part's own sizes")
    parser.add_argument("--budget", type=float, default=120)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        return fit_and_score(*json.loads(arguments.job))
    parts = {
        "budget": ([1_000_000], {"budget": arguments.budget}),
        "trials": ([10_000, 100_000, 1_000_000], {"trials": arguments.trials}),
        "huge": ([10_000_000], {"budget": arguments.budget}),
    }
    print("| Rows | Fit | Seconds | Peak GB | × table | Error | × peer | Log loss | × peer |")
    print("|---|---|---|---|---|---|---|---|---|")
    for part in arguments.part or ["budget"]:
        sizes, options = parts[part]
        for rows in arguments.rows or sizes:
            compare(rows, options)
    return None


if __name__ == "__main__":
    main()
