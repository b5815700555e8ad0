import polars as pl

from surefit.tables.columns import Column
from surefit.tables.loading import Note


def infer_columns(table, names, positions, types={}):
    columns, notes = [], []
    for name in names:
        series = table.frame[name] if positions is None else table.frame[name].gather(positions)
        present = series.drop_nulls()
        kind = types.get(name)
        if series.n_unique() <= 1:
            notes.append(Note("constant" if len(present) else "empty", name, f'"{name}" never varies, and was left out.'))
        elif kind in (None, "number") and (series.dtype.is_numeric() or series.dtype == pl.Boolean):
            columns.append(Column(name, "number", (), "numbers"))
        elif series.dtype.is_temporal():
            columns.append(Column(name, "date", (), "dates"))
        elif kind in ("text", "image") or (kind is None and present.n_unique() > len(present) / 2 and present.str.count_matches(" ").mean() >= 2):
            columns.append(Column(name, kind or "text", (), "free text"))
        else:
            columns.append(Column(name, "category", tuple(sorted(present.cast(pl.String).unique())), "labels"))
    return tuple(columns), tuple(notes)
