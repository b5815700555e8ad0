"""The tables and the plot of docs/benchmarks.md, from runs.json.

python benchmarks/results.py [--split 1] [--plot docs/benchmarks.png]
"""

import argparse
from pathlib import Path
from statistics import geometric_mean, mean, median

from matplotlib.figure import Figure
from runs import REFERENCE_BUDGET, best_peers, is_peer, read_runs

from surefit.plot._style import PALETTE

# By tool and budget, then by data set.
Runs = dict[tuple[str, float], dict[str, dict[str, float]]]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print(f"| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")


def mean_ratio(sets: dict, best: dict[str, float], names) -> float:
    return geometric_mean(sets[name]["error"] / best[name] for name in names)


def in_every_run(runs: Runs) -> set[str]:
    return set.intersection(*map(set, runs.values()))


def print_errors(runs: Runs, best: dict[str, float]) -> None:
    own = {key: sets for key, sets in runs.items() if not is_peer(key[0])}
    rows = [
        [name, f"{error:.5g}"]
        + [f"{sets[name]['error'] / error:.3f}" if name in sets else "" for sets in own.values()]
        for name, error in best.items()
    ]
    print_table(["Data set", "Best peer's error", *(f"{t}, {b} s" for t, b in own)], rows)


def print_summary(runs: Runs, best: dict[str, float]) -> None:
    shared, rows = in_every_run(runs), []
    for (tool, budget), sets in runs.items():
        ratios = [result["error"] / best[name] for name, result in sets.items()]
        whole = [f"{geometric_mean(ratios):.3f}", f"{max(ratios):.3f}"]
        longest = max(result.get("seconds", 0) for result in sets.values())
        rows.append(
            [tool, f"{budget} s"]
            + (whole if len(sets) == len(best) else ["", ""])
            + [f"{mean_ratio(sets, best, shared):.3f}", f"{longest:.1f} s" if longest else ""]
        )
    header = ["Tool", "Budget", f"Mean of {len(best)}", "Worst", f"Mean of {len(shared)}"]
    print_table([*header, "Longest fit"], rows)


def print_speeds(runs: Runs) -> None:
    default = next(tool for tool, _ in runs if tool.endswith("medium_quality"))
    own, peer = runs["surefit", REFERENCE_BUDGET], runs[default, REFERENCE_BUDGET]
    busy = [result["busy"] for result in own.values()]
    print(f"Cores busy: median {median(busy):.0%}, from {min(busy):.0%} to {max(busy):.0%}.\n")
    if not all("row_seconds" in result for result in peer.values()):
        return
    rows = []
    for label, key in {"One row": "row_seconds", "All test rows": "batch_seconds"}.items():
        medians = [1000 * median(result[key] for result in sets.values()) for sets in (own, peer)]
        faster = [peer[name][key] / own[name][key] for name in own]
        spread = f"{median(faster):.1f} ({min(faster):.1f} to {max(faster):.1f})"
        rows.append([label, *(f"{each:.3g} ms" for each in medians), spread])
    print_table(["Predicting", "surefit", default, "Times faster: median (range)"], rows)


def plot(runs: Runs, best: dict[str, float], path: Path) -> None:
    names = in_every_run(runs)
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    tools = sorted({tool for tool, _ in runs}, key=lambda tool: (is_peer(tool), tool))
    for tool, colour in zip(tools, PALETTE, strict=False):
        points = [
            (mean(sets[name]["seconds"] for name in names), mean_ratio(sets, best, names))
            for (each, _), sets in runs.items()
            if each == tool
        ]
        marker = "s--" if is_peer(tool) else "o-"
        ax.plot(*zip(*points, strict=True), marker, color=colour, label=tool)
    ax.axhline(1, color="grey", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel="Mean seconds taken to fit", title=f"{len(names)} data sets")
    ax.set_ylabel(f"Test error ÷ the best peer's at {REFERENCE_BUDGET} s")
    budgets = sorted({budget for _, budget in runs})
    ax.set_xticks(budgets, map(str, budgets))
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--split", type=int, default=1)
    parser.add_argument("--plot", type=Path, help="where to draw error against time")
    arguments = parser.parse_args()
    runs = {key[:2]: sets for key, sets in read_runs().items() if key[2] == arguments.split}
    best = best_peers(arguments.split)
    print_summary(runs, best)
    print_errors(runs, best)
    print_speeds(runs)
    if arguments.plot:
        plot(runs, best, arguments.plot)


if __name__ == "__main__":
    main()
