import numpy as np
import polars as pl

from surefit.errors import SurefitError, did_you_mean
from surefit.tables.columns import Target


def infer_target(table, name, task=None):
    present = table.frame[name].drop_nulls()
    if present.n_unique() < 2:
        raise SurefitError(f'The target "{name}" has only one value.')
    if task == "regression" or (task is None and present.dtype.is_numeric() and present.n_unique() > 10):
        return Target(name, (), "numbers")
    return Target(name, tuple(sorted(present.unique())), "few values")


def encode_target(series, target):
    if not target.classes:
        return series.cast(pl.Float64).to_numpy().copy()
    return np.array([np.nan if v is None else class_code(target, v, "the target") for v in series], dtype=float)


def labels_of(target, codes):
    return np.array(target.classes, dtype=object if isinstance(target.classes[0], str) else None)[np.asarray(codes, dtype=int)]


def class_code(target, label, purpose):
    for code, known in enumerate(target.classes):
        if known == label or str(known) == str(label):
            return code
    raise SurefitError(f'"{label}" is not a class, in {purpose}. {did_you_mean(label, target.classes)}')
