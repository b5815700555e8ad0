import numpy as np
import polars as pl

from surefit.tables.rows import UNSEEN, Rows


def to_rows(table, columns, positions=None):
    frame = table.frame if positions is None else table.frame[np.asarray(positions)]
    values, texts = np.full((frame.height, len(columns)), np.nan), {}
    for j, column in enumerate(columns):
        series = frame[column.name]
        if column.kind == "number":
            values[:, j] = series.cast(pl.Float64, strict=False).to_numpy()
        elif column.kind == "date":
            values[:, j] = series.cast(pl.Datetime("us")).cast(pl.Int64).to_numpy() / 86400e6
        elif column.kind == "category":
            codes = {level: i for i, level in enumerate(column.levels)}
            values[:, j] = [np.nan if v is None else codes.get(v, UNSEEN) for v in series.cast(pl.String)]
        else:
            texts[column.name] = np.array(series.cast(pl.String).to_list(), dtype=object)
    return Rows(values, texts)


def to_frame(rows, columns):
    out = []
    for j, column in enumerate(columns):
        v = pl.Series(column.name, rows.values[:, j], nan_to_null=True)
        if column.kind == "date":
            v = (v * 86400e6).cast(pl.Int64).cast(pl.Datetime("us"))
        elif column.kind == "category":
            v = pl.Series(column.name, [column.levels[int(c)] if c is not None and c >= 0 else None for c in v], dtype=pl.String)
        elif column.kind != "number":
            v = pl.Series(column.name, rows.texts[column.name].tolist(), dtype=pl.String)
        out.append(v)
    return pl.DataFrame(out)
