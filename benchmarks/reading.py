"""Time `surefit.read` against polars' own `read_csv`, on generated CSV files.

    python benchmarks/reading.py [MEGABYTES ...] [--wide COLUMNS ...]

The target is at most 3 times polars at 100 MB and on wide files, and the same time per megabyte
at 1 GB. polars is timed with its defaults, which leave dates as text; surefit also sniffs,
tidies and parses dates.
"""

import argparse
import datetime
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import surefit

PIECE_ROWS = 50_000
WIDE_ROWS = 500


def floats(rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame({f"x{j}": rng.normal(size=PIECE_ROWS).round(6) for j in range(20)})


def mixed(rng: np.random.Generator) -> pl.DataFrame:
    def pick(*choices: object) -> pl.Series:
        return pl.Series(choices).gather(rng.integers(len(choices), size=PIECE_ROWS))

    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(1500)]
    columns = {f"x{j}": rng.lognormal(3, 2, PIECE_ROWS).round(4) for j in range(6)}
    columns |= {f"n{j}": rng.integers(10 ** (j + 2), size=PIECE_ROWS) for j in range(4)}
    return pl.DataFrame(columns).with_columns(
        gaps=pick(1.5, 20.25, 300.125, None),
        day=pick(*days),
        city=pick("Paris", "Köln", "New York", "Washington, D.C.", None),
        product=pick(*(f"P-{code}" for code in range(2000))),
        member=pick(True, False),
        label=pick("yes", "no"),
    )


def wide(columns: int) -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(0).normal(size=(WIDE_ROWS, columns)).round(4))


def tables(path: Path, sizes: list[int], widths: list[int]) -> Iterator[str]:
    """Writes each table to the path in turn, and gives its name."""
    for make in (floats, mixed):
        for megabytes in sizes:
            write(path, make(np.random.default_rng(0)), megabytes)
            yield make.__name__
    for columns in widths:
        wide(columns).write_csv(path)
        yield f"{WIDE_ROWS} × {columns:,}"


def write(path: Path, piece: pl.DataFrame, megabytes: int) -> None:
    rows = piece.write_csv(include_header=False).encode()
    with path.open("wb") as file:
        file.write(piece.clear().write_csv().encode())
        for _ in range(max(1, round(megabytes * 1e6 / len(rows)))):
            file.write(rows)


def seconds(read, path: Path, repeats: int, clock) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        read(path)
        times.append(clock() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", nargs="*", type=int, default=[100, 1000])
    parser.add_argument("--wide", nargs="*", type=int, default=[2_000, 20_000])
    parser.add_argument("--cpu", action="store_true", help="time the processor, not the clock")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    print("| Table | MB | polars, s | surefit, s | Ratio | surefit, s per 100 MB |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name in tables(path, arguments.megabytes, arguments.wide):
            size = path.stat().st_size / 1e6
            repeats = 3 if size <= 200 else 2
            peer, own = (seconds(r, path, repeats, clock) for r in (pl.read_csv, surefit.read))
            print(
                f"| {name} | {size:,.0f} | {peer:.2f} | {own:.2f} | {own / peer:.1f} "
                f"| {own / size * 100:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
