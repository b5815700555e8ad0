"""Plain-text tables for the terminal."""

from typing import Any

from surefit.phrasing import text_table
from surefit.record.run import Run
from surefit.stats.risk import format_figure


def leaderboard_text(run: Run, most: int | None) -> str:
    """The members of the predictor are always listed."""
    entries = run.search.entries
    shown = [e for rank, e in enumerate(entries) if most is None or rank < most or e.weight > 0]
    rows = [("method", "cv", "could be best", "weight", "seconds", "settings")]
    for entry in shown:
        settings = ", ".join(f"{name} {value}" for name, value in entry.settings.items())
        rows.append(
            (
                entry.method,
                "" if entry.cv is None else format_figure(entry.cv, width=abs(entry.cv) / 200),
                "yes" if entry.could_be_best else "",
                f"{entry.weight:.0%}" if entry.weight else "",
                f"{entry.seconds:.1f}",
                settings if entry.status == "ok" else f"[{entry.status}] {settings}",
            )
        )
    note = f"cv is {run.framing.metric} in cross-validation: it ranks, and is not the risk."
    return f"{text_table(rows)}{_rest(len(entries) - len(shown))}\n{note}"


def coefficients_text(rows: list[dict[str, Any]], most: int | None) -> str:
    used = [row for row in rows if row["coefficient"]]
    keys = [key for key in ("class", "term") if key in rows[0]]
    table = [
        (*(str(row[key]) for key in keys), f"{row['coefficient']: .5g}") for row in used[:most]
    ]
    return text_table([(*keys, " coefficient"), *table]) + _rest(len(used) - len(table))


def _rest(count: int) -> str:
    return f"\nand {count:,} more (--all lists them)" if count else ""
