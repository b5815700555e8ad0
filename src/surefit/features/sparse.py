"""Sparse matrices side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.arrays import Floats, Ints, Matrix


def from_entries(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matrix:
    """A CSR array from entries that are sorted by column, with 32-bit indices for scikit-learn."""
    from scipy.sparse import coo_array, csr_array

    columns = columns.astype(np.int32)
    if shape[0] == 1:
        return csr_array((values, columns, np.array([0, len(values)], np.int32)), shape=shape)
    return coo_array((values, (rows.astype(np.int32), columns)), shape=shape).tocsr()


def join_sparse(dense: Floats, blocks: Sequence[Matrix]) -> Matrix:
    """A CSR array of the dense matrix's type."""
    from scipy.sparse import csr_array, hstack

    if len(dense) != 1:
        parts = [csr_array(dense), *blocks] if dense.shape[1] else blocks
        return csr_array(hstack(parts, format="csr", dtype=dense.dtype))
    # SciPy's own checks would take longer than all else that one row needs.
    columns: list[Any] = [np.flatnonzero(dense)]
    values = [dense[0, columns[0]]]
    width = dense.shape[1]
    for block in blocks:
        columns.append(block.indices + width)
        values.append(block.data)
        width += block.shape[1]
    joined = np.concatenate(columns)
    return from_entries(np.concatenate(values, dtype=dense.dtype), joined * 0, joined, (1, width))
