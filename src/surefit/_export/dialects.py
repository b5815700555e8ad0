"""What differs between the SQL engines: a few idioms, and their limits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """Each idiom is a template."""

    # As sqlglot knows it, and as people do.
    name: str
    title: str
    double: str
    # A table of numbers, numbered n from 0, is unpacked from text: a VALUES list is slow to plan.
    # Without `unnest`, the text is JSON.
    unnest: str
    counter: str
    brackets: str
    # A column of the user's as a number with NULL for a gap, and as days since 1970.
    number: str
    date: str
    # The function that gives a character by its code, a text less the characters around it,
    # and a quotient of integers.
    character: str
    trim: str
    quotient: str
    # Keeps a query from being merged into the next, which would repeat its expressions.
    fence: str = ""
    # An inner join on equality of tables a and b that the planner will not make a nested loop,
    # though it knows nothing of their sizes.
    join: str = "{a} AS a JOIN {b} AS b ON {on}"
    # A join that keeps its tables in the order written, where the planner would do worse.
    inner: str = "JOIN"
    most_columns: int = 10**6
    longest_name: int = 10**6
    most_bytes: int = 10**9
    # How often one table may be named, once each use of a common table is written out.
    most_references: int | None = None
    ignores_case: bool = True
    # A column by a pattern that heeds case, where the engine numbers names that differ only so.
    by_pattern: str = ""
    holds_nul: bool = True


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "duckdb",
            "DuckDB",
            double="DOUBLE",
            unnest="UNNEST(CAST({} AS DOUBLE[]))",
            counter="UNNEST(RANGE({}))",
            brackets="[{}]",
            number="NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
            date="EPOCH_US({0}) / 864e8",
            character="CHR",
            trim="TRIM({0}, {1})",
            quotient="({0} // {1})",
            by_pattern="COLUMNS({})",
        ),
        Dialect(
            "postgres",
            "PostgreSQL",
            double="DOUBLE PRECISION",
            unnest="UNNEST(CAST({} AS DOUBLE PRECISION[]))",
            counter="GENERATE_SERIES(0, {} - 1)",
            brackets="{{{}}}",
            # By way of text, since a Boolean cannot be cast to a double.
            number="NULLIF(CAST(CASE CAST({0} AS TEXT) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
            "ELSE CAST({0} AS TEXT) END AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))",
            date="CAST(EXTRACT(EPOCH FROM {0}) * 1000000 AS DOUBLE PRECISION) / 864e8",
            character="CHR",
            trim="BTRIM({0}, {1})",
            quotient="({0} / {1})",
            fence=" OFFSET 0",
            join="{a} AS a FULL JOIN {b} AS b ON {on} "
            "WHERE COALESCE(a.r, a.r) IS NOT NULL AND COALESCE(b.{key}, b.{key}) IS NOT NULL",
            most_columns=1664,
            longest_name=63,
            ignores_case=False,
            holds_nul=False,
        ),
        Dialect(
            "sqlite",
            "SQLite",
            double="REAL",
            unnest="",
            counter="",
            brackets="[{}]",
            # A cast alone would read any word as 0.
            number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
            date="ROUND((JULIANDAY({0}, 'auto') - 2440587.5) * 864e5) / 864e5",
            character="CHAR",
            trim="TRIM({0}, {1})",
            quotient="({0} / {1})",
            fence=" LIMIT -1 OFFSET 0",
            join="{a} AS a CROSS JOIN {b} AS b ON {on}",
            inner="CROSS JOIN",
            most_columns=2000,
            most_references=65_534,
        ),
    )
}
