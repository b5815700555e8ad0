"""The tables and the plot of docs/benchmarks.md, from runs.json.

python benchmarks/results.py DATA_FOLDER [--sets aside] [--plot docs/benchmarks.png]
"""

import argparse
from pathlib import Path
from statistics import geometric_mean, mean

from matplotlib.figure import Figure
from runs import REFERENCE_BUDGET, best_peers, is_peer, read_runs
from splits import SETS_HELP, benchmark_sets

from surefit.plot._style import PALETTE

LARGE_ROWS = 5_000
# By tool and budget, then by data set.
Runs = dict[tuple[str, float], dict[str, dict[str, float]]]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print(f"| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")


def ratios(sets: dict, split: int, budget: float = REFERENCE_BUDGET) -> dict[str, float]:
    """To the best peer's error within this budget."""
    best = best_peers(split, budget)
    return {name: result["error"] / best[name] for name, result in sets.items() if name in best}


def print_summary(runs: Runs, entries: list[dict], split: int) -> None:
    families: dict[str, list[str]] = {}
    for entry in entries:
        families.setdefault(entry.get("family", "all"), []).append(entry["name"])
    rows = []
    for (tool, budget), sets in sorted(runs.items(), key=lambda run: run[0][::-1]):
        has_rival = any(is_peer(other) and given == budget for other, given in runs)
        if has_rival and len(found := ratios(sets, split, budget)) == len(entries):
            means = (geometric_mean(map(found.get, names)) for names in families.values())
            figures = (f"{each:.3f}" for each in (*means, max(found.values())))
            longest = max(result.get("seconds", 0) for result in sets.values())
            rows.append([tool, f"{budget:g} s", *figures, f"{longest:.1f} s"])
    counted = (f"{len(names)} {family}" for family, names in families.items())
    print_table(["Tool", "Budget", *counted, "Worst", "Longest fit"], rows)


def print_errors(runs: Runs, entries: list[dict], split: int) -> None:
    own = {key: ratios(sets, split) for key, sets in runs.items() if not is_peer(key[0])}
    best = best_peers(split)
    rows = [
        [name, f"{entry['rows']:,}", f"{best[name]:.4g}"]
        + [f"{found[name]:.3f}" if name in found else "" for found in own.values()]
        for entry in entries
        if (name := entry["name"]) in best
    ]
    print_table(["Table", "Rows", "Best peer's error", *(f"{t}, {b:g} s" for t, b in own)], rows)


def print_growth(runs: Runs, entries: list[dict]) -> None:
    """surefit's error with more time, over its own at the reference budget."""
    before, rows = runs.get(("surefit", REFERENCE_BUDGET), {}), []
    for (tool, budget), sets in sorted(runs.items()):
        if tool != "surefit" or budget <= REFERENCE_BUDGET:
            continue
        for label, is_large in ((f"{LARGE_ROWS:,} rows or more", True), ("Smaller", False)):
            names = {e["name"] for e in entries if (e["rows"] >= LARGE_ROWS) == is_large}
            found = [sets[n]["error"] / before[n]["error"] for n in names & {*sets} & {*before}]
            if found:
                figures = (f"{summary(found):.3f}" for summary in (geometric_mean, min, max))
                rows.append([label, f"{budget:g} s", str(len(found)), *figures])
    print_table(["Tables", "Budget", "Count", "Mean", "Best", "Worst"], rows)


def print_longest(runs: Runs) -> None:
    """surefit beside each peer that has had the longest budget."""
    longest = max(budget for _, budget in runs)
    own = runs.get(("surefit", longest), {})
    for (tool, budget), sets in runs.items():
        if not (is_peer(tool) and budget == longest and (names := sorted({*own} & {*sets}))):
            continue
        figures = {
            name: [own[name]["error"] / sets[name]["error"]]
            + [sets[name][key] / own[name][key] for key in ("batch_seconds", "row_seconds")]
            for name in names
        }
        figures["Geometric mean"] = [*map(geometric_mean, zip(*figures.values(), strict=True))]
        print_table(
            [f"Beside {tool}, {budget:g} s", "Error", "Batch: times faster", "One row"],
            [[name, f"{e:.3f}", f"{b:.1f}", f"{r:.0f}"] for name, (e, b, r) in figures.items()],
        )


def plot(runs: Runs, count: int, split: int, path: Path) -> None:
    runs = {key: sets for key, sets in runs.items() if len(sets) == count}
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    tools = sorted({tool for tool, _ in runs}, key=lambda tool: (is_peer(tool), tool))
    for tool, colour in zip(tools, PALETTE, strict=False):
        points = [
            (
                mean(result["seconds"] for result in sets.values()),
                geometric_mean(ratios(sets, split).values()),
            )
            for (each, _), sets in runs.items()
            if each == tool
        ]
        marker = "s--" if is_peer(tool) else "o-"
        ax.plot(*zip(*points, strict=True), marker, color=colour, label=tool)
    ax.axhline(1, color="grey", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel="Mean seconds taken to fit", title=f"{count} tables")
    ax.set_ylabel(f"Test error ÷ the best peer's at {REFERENCE_BUDGET} s")
    budgets = sorted({budget for _, budget in runs})
    ax.set_xticks(budgets, map(str, budgets))
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", help=SETS_HELP)
    parser.add_argument("--split", type=int, default=1)
    parser.add_argument("--plot", type=Path, help="where to draw error against time")
    arguments = parser.parse_args()
    entries, split = benchmark_sets(arguments.folder, arguments.sets), arguments.split
    runs = {
        (tool, budget): own
        for (tool, budget, of_split), sets in read_runs().items()
        if of_split == split
        and (own := {e["name"]: sets[e["name"]] for e in entries if e["name"] in sets})
    }
    print_summary(runs, entries, split)
    print_errors(runs, entries, split)
    print_growth(runs, entries)
    print_longest(runs)
    if arguments.plot:
        plot(runs, len(entries), split, arguments.plot)


if __name__ == "__main__":
    main()
