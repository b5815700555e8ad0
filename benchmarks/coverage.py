"""How often the intervals from `surefit.fit` hold the delivered predictor's true risk.

    python benchmarks/coverage.py [--runs 1000] [--log benchmarks/out/coverage.jsonl]

Each finished run is appended to the log, and the same command resumes from it. Delete the log to
start afresh. With `--runs 0` it only prints the tables for what the log holds.
"""

import argparse
import json
import warnings
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from known_truth import SIGNALS, Source, shortfall
from sklearn.tree import DecisionTreeClassifier

import surefit

METHODS = ["linear", "tree"]
COSTS = {0: 1, 1: 5}
SEVERAL, OWN = "two targets with gaps", "own estimator"
# The metrics of numbers, with the options that they need.
OF_NUMBERS = {
    "rmse": {},
    "pinball": {"quantiles": [0.1, 0.5, 0.9]},
    "shortfall": {"metric": shortfall},
    "poisson": {"methods": ["poisson", "tree"]},
}


class Line(NamedTuple):
    metric: str
    size: int
    rows: str = "plain"
    protocol: str = "holdout"

    def __str__(self):
        return " | ".join(map(str, self))


LINES = [
    Line("error", 200),
    Line("log_loss", 200),
    Line("auc", 200),
    Line("rmse", 200),
    Line("cost", 2000),
    Line("rmse", 2000),
    Line("error", 2000, "grouped"),
    Line("auc", 2000, "grouped"),
    Line("rmse", 2000, "time-ordered"),
    Line("log_loss", 2000, "weighted"),
    Line("error", 200, "prior-shifted"),
    Line("log_loss", 200, protocol="bbc"),
    Line("error", 2000, SEVERAL),
    Line("rmse", 2000, SEVERAL),
    Line("log_loss", 2000, OWN),
    Line("pinball", 500, "uneven"),
    Line("shortfall", 500, "uneven"),
    Line("poisson", 500, "exposed"),
]


def with_second_target(table, rng):
    """A noisy copy of "y", which would flatter it as a feature. Each lacks 30% of its values."""
    columns = {"copy": table["y"] + rng.normal(size=len(table["y"])) / 10, "y": table["y"]}
    return table | {
        name: np.where(rng.random(len(values)) < 0.3, np.nan, values)
        for name, values in columns.items()
    }


def run(line, seed):
    """One table, one fit, and the truth beside what was stated."""
    rng = np.random.default_rng([seed, zlib.crc32(str(line).encode())])
    source = Source(list(SIGNALS)[seed % len(SIGNALS)], line.rows, line.metric not in OF_NUMBERS)
    costs = COSTS if line.metric == "cost" else None
    table, methods, is_several = source.draw(line.size, rng), METHODS, line.rows == SEVERAL
    if line.rows == OWN:
        methods = {"linear": {}, "mine": DecisionTreeClassifier(min_samples_leaf=40)}
    options = {"metric": {"y": line.metric} if is_several else line.metric, "methods": methods}
    options |= OF_NUMBERS.get(line.metric, {})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", surefit.SurefitWarning)
        # The single best candidate is delivered, so that its own CV interval is a fair rival.
        model = surefit.fit(
            with_second_target(table, rng) if is_several else table,
            ["copy", "y"] if is_several else "y",
            protocol=line.protocol,
            costs=costs,
            trials=len(METHODS),
            folds=3,
            choose="best",
            seed=seed,
            **options,
            **source.options(),
        )
    model = model["y"] if is_several else model
    truths, board = source.true_risks(model, rng, costs), model.to_dict()["leaderboard"]
    # The winner's own interval is kept out of the public leaderboard, lest it pass for the risk.
    winner = max(model._run.search.entries, key=lambda entry: entry.weight)
    return {
        "line": str(line),
        "seed": seed,
        "signal": source.signal,
        "risks": {
            name: [truths[name], risk.low, risk.high, risk.exact]
            for name, risk in model.risks.items()
            if name in truths
        },
        "standard_errors": {
            name: (truths[f"{name} variance"] / risk.rows) ** 0.5
            for name, risk in model.risks.items()
            if f"{name} variance" in truths and (line.rows, line.protocol) == ("plain", "holdout")
        },
        "naive": [truths[line.metric], winner.low, winner.high],
        "board": {entry["method"]: [entry["cv"], entry["could_be_best"]] for entry in board},
    }


def covered(triples):
    """The share of (truth, low, high) that cover, and the median width."""
    truth, low, high = np.array([triple[:3] for triple in triples], dtype=float).T
    return np.mean((low <= truth) & (truth <= high)), np.median(high - low)


def best_kept(records, metric):
    """The share of runs whose set held the method that is best on average for their signal."""
    kept = []
    for signal in SIGNALS:
        boards = [record["board"] for record in records if record["signal"] == signal]
        if boards:
            power = 2 if metric == "rmse" else 1
            cv = {m: np.array([b[m][0] for b in boards], dtype=float) for m in boards[0]}
            best = min(cv, key=lambda method: np.nanmean(cv[method] ** power))
            kept += [board[best][1] for board in boards]
    return np.mean(kept)


def print_tables(records):
    by_line = defaultdict(list)
    for record in records:
        by_line[record["line"]].append(record)
    print(
        "| Metric | Rows | Kind of rows | Protocol | Runs | Interval | Covered | Width "
        "| Winner's CV covered | Its width | Best method kept |\n" + "|---" * 11 + "|"
    )
    for line in (line for line in LINES if by_line[str(line)]):
        runs = by_line[str(line)]
        stated = [record["risks"][line.metric] for record in runs]
        share, width = covered(stated)
        naive, naive_width = covered([record["naive"] for record in runs])
        kind = "exact" if all(risk[3] for risk in stated) else "approximate"
        # AUC's set is made on another loss, which the log does not hold.
        kept = "" if line.metric == "auc" else f"{best_kept(runs, line.metric):.1%}"
        # With quantiles, the winner's CV is of the median alone.
        rival = "|" if line.metric == "pinball" else f"{naive:.1%} | {naive_width:.3f}"
        print(f"| {line} | {len(runs):,} | {kind} | {share:.1%} | {width:.3f} | {rival} | {kept} |")
    others = ["error", "log_loss", "brier", "auc"]
    print(f"\n| Chosen metric | Rows | Kind of rows | Protocol | {' | '.join(others)} |")
    print("|---" * 8 + "|")
    for line in (line for line in LINES if line.metric not in OF_NUMBERS and by_line[str(line)]):
        risks = [record["risks"] for record in by_line[str(line)]]
        shares = [covered([each[name] for each in risks if name in each])[0] for name in others]
        print(f"| {line} | {' | '.join(f'{share:.1%}' for share in shares)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000, help="runs for each line")
    parser.add_argument("--log", type=Path, default=Path(__file__).parent / "out/coverage.jsonl")
    arguments = parser.parse_args()
    log = arguments.log
    log.parent.mkdir(parents=True, exist_ok=True)
    # A last line without its end was cut off by an interruption.
    text = log.read_text().rpartition("\n")[0] if log.exists() else ""
    records = [json.loads(row) for row in text.splitlines()]
    done = {(record["line"], record["seed"]) for record in records}
    wanted = [(line, seed) for seed in range(arguments.runs) for line in LINES]
    missing = [(line, seed) for line, seed in wanted if (str(line), seed) not in done]
    if missing:
        with log.open("a") as file:
            file.truncate(len(text) + bool(text))
            for line, seed in missing:
                records.append(run(line, seed))
                print(json.dumps(records[-1]), file=file, flush=True)
    print_tables(records)


if __name__ == "__main__":
    main()
