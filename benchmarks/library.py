"""Tries the portfolio's candidates on the development sets, and keeps their predictions on disk.

    python benchmarks/library.py DATA_FOLDER

Ideas on ensembling and ordering can then be replayed without training; portfolio.py does that.
Each candidate is fitted to the time that a 30 s search on two cores would give it. Costs are
processor seconds. A run that is stopped resumes where it was.
"""

import argparse
import dataclasses
import hashlib
import itertools
import json
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from splits import benchmark_sets, read_split

from surefit._evaluation.labelled import read_labelled
from surefit._execution.runner import run_trial
from surefit._execution.threads import limited_threads
from surefit._execution.trial import Candidate, Trial
from surefit._models.base import Clock
from surefit._pipeline.config import parse_config
from surefit._pipeline.read import read_problem, type_columns
from surefit._pipeline.split import prepare_training_data, split_rows
from surefit._search.attempt import Attempt
from surefit._search.costs import CostModel, Refusal, declared_seconds, on_share
from surefit._search.racing import join_folds
from surefit._search.scoring import Objective, score_path
from surefit._search.space import make_arms
from surefit._search.strategies.portfolio import applies, candidates

OUT = Path(__file__).with_name("out") / "library"
PROCESSOR_SECONDS = 60
FOLDS = 5
# With more rows, fewer folds rank candidates well enough. Their cost is scaled to five.
USED_FOLDS = ((4_000, 1), (1_200, 2), (0, 4))


def file_of(name: str, entry: dict) -> Path:
    key = Candidate(entry["method"], entry.get("settings", {})).key
    return OUT / name / f"{entry['method']}-{hashlib.sha256(key.encode()).hexdigest()[:8]}.npz"


def fill(folder: Path, data_set: dict, methods: list[str] | None) -> None:
    warnings.simplefilter("ignore")
    name, target = data_set["name"], data_set["target"]
    train, outside = read_split(folder, data_set, split=0)
    task = "regression" if data_set["task"] == "regression" else "classification"
    config = parse_config({"task": task, "folds": FOLDS})
    problem = read_problem(train, target, config)
    labels = split_rows(problem)[0]
    training = prepare_training_data(type_columns(problem, labels), labels)
    dataset = training.dataset
    used = next(count for rows, count in USED_FOLDS if len(dataset.y) >= rows)
    folds = dataclasses.replace(dataset.folds, used=used)
    dataset = dataclasses.replace(dataset, folds=folds)
    outside = read_labelled(
        outside, training.columns, problem.target, problem.framing, config.reading
    )
    scored = folds.scored()
    blank = np.zeros((len(scored), max(1, dataset.shape.classes)))
    objective = Objective(
        problem.metric, problem.outcomes(training.train.labels.take(scored), blank)
    )
    (OUT / name).mkdir(parents=True, exist_ok=True)
    facts = {field: value for field, value in vars(dataset.shape).items() if field != "loss"}
    (OUT / name / "shape.json").write_text(json.dumps(facts))
    np.savez(OUT / name / "truth.npz", inside=dataset.y[scored], outside=outside.labels.y)
    costs = CostModel(dataset.shape, memory=4e9)
    arms = make_arms(config.search, dataset.shape, config.choose, monotone=False)
    for entry, arm in itertools.product(candidates().values(), arms):
        is_wanted = arm.method.name in (methods or [arm.method.name]) and not arm.method.extra
        is_own = arm.method.name == entry["method"] and applies(entry, dataset.shape)
        if is_wanted and is_own and not file_of(name, entry).exists():
            how = {"budget_share": entry["budget_share"], "insisted": "insisted" in entry}
            proposal = arm.propose(entry["settings"], **how)
            with limited_threads(1):
                result = attempt(proposal, dataset, objective, costs, outside)
            np.savez(file_of(name, entry), **result)
    print(name, flush=True)


def attempt(proposal, dataset, objective, costs, outside) -> dict:
    """Empty where a search would skip the candidate, or it fails."""
    allowance = proposal.budget_share * PROCESSOR_SECONDS / FOLDS
    fitting = costs.fit_in(proposal, allowance)
    if isinstance(fitting, Refusal):
        return {}
    candidate, share = fitting
    results, started = [], time.process_time()
    for number in dataset.folds.numbers():
        before = time.process_time()
        clock = Clock(called_off=lambda end=before + 2 * allowance: time.process_time() > end)
        results += run_trial(dataset, Trial(candidate, (number,), share), clock).folds
        costs.observe(candidate, share, time.process_time() - before)
    seconds = (time.process_time() - started) * FOLDS / dataset.folds.used
    if len(results) < dataset.folds.used:
        return {}
    path = join_folds(results, dataset.folds, dataset.folds.scored())
    score = score_path(Attempt(proposal, candidate, share), path, objective)
    return {
        "inside": score.outputs,
        "outside": score.predictor(score.predictors).predict(outside.rows).astype(np.float32),
        "seconds": seconds,
        "declared": FOLDS * declared_seconds(candidate, on_share(dataset.shape, share)),
        "settings": json.dumps({**candidate.settings, "point": score.setting}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", default="development", help="comma-separated names")
    parser.add_argument("--methods", type=lambda text: text.split(","), help="default: all")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        sets = benchmark_sets(arguments.folder, arguments.sets)
        for job in [pool.submit(fill, arguments.folder, each, arguments.methods) for each in sets]:
            job.result()


if __name__ == "__main__":
    main()
