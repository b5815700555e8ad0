"""The measured runs of every tool, kept in runs.json beside this file.

A run is a tool, a budget and a split. For each data set it holds the test error and, where they
were timed, the seconds taken to fit, to predict one row, and to predict all the test rows.
"""

import json
from pathlib import Path

RUNS = Path(__file__).with_name("runs.json")
REFERENCE_BUDGET = 30
MEASURES = ("error", "seconds", "row_seconds", "batch_seconds")


def read_runs() -> dict[tuple[str, float, int], dict[str, dict[str, float]]]:
    return {(r["tool"], r["budget"], r["split"]): r["sets"] for r in json.loads(RUNS.read_text())}


def record(tool: str, budget: float, split: int, name: str, result: dict) -> None:
    runs = read_runs()
    rounded = {key: float(f"{result[key]:.5g}") for key in MEASURES if key in result}
    runs.setdefault((tool, budget, split), {})[name] = rounded
    RUNS.write_text("[\n" + ",\n".join(_text(*key, runs[key]) for key in sorted(runs)) + "\n]\n")


def is_peer(tool: str) -> bool:
    return not tool.startswith("surefit")


def best_peers(split: int, budget: float = REFERENCE_BUDGET) -> dict[str, float]:
    """For each set, the least error that any peer reached on this split within this budget.

    Shorter runs count too, or a peer's unlucky longer one would flatter surefit.
    """
    best: dict[str, float] = {}
    for (tool, given, of_split), sets in read_runs().items():
        if is_peer(tool) and of_split == split and given <= budget:
            for name, result in sets.items():
                best[name] = min(result["error"], best.get(name, result["error"]))
    return best


def _text(tool: str, budget: float, split: int, sets: dict) -> str:
    """A line for each set, so that a rerun's changes can be read."""
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(sets[name])}" for name in sorted(sets))
    heading = f'"tool": {json.dumps(tool)}, "budget": {budget:g}, "split": {split}'
    return f' {{{heading}, "sets": {{\n{lines}\n }}}}'
